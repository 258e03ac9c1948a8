"""What each action does. `do_NAME` performs the action of that name in `setup/keys.py`.

An action's parameters name what it needs, out of `MainView.parts` and `words`, which is the text
that followed its /name. It may be a coroutine, and may raise `MeadowError`.
"""
