"""What each action does. A function here is named after its action in `meadow_tui.setup.keys`."""

from collections.abc import Callable, Coroutine
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from meadow_tui.app.main_view import Desk

Action = Callable[["Desk", str], Coroutine[Any, Any, None] | None]
"""It is given the words that followed its /name, and may raise `MeadowError`."""

_PREFIX = "do_"


def all_actions() -> dict[str, Action]:
    names = ("decisions", "steps", "views", "navigation", "save", "setup")
    modules = (vars(import_module(f"{__name__}.{name}")) for name in names)
    return {
        name.removeprefix(_PREFIX): action
        for module in modules
        for name, action in module.items()
        if name.startswith(_PREFIX)
    }
