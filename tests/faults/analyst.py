"""Two questions with every step approved, as a program that can be killed part way.

Its replies are scripted. Run as `python -m tests.faults.analyst SOURCE CALLS`, it kills itself
after that many function calls, and until then prints the name of each view that it is told is kept.
"""

import os
import signal
import sys
from itertools import count

from meadow_agents.engine.commands import Ask, Order
from meadow_agents.events import Approved
from meadow_agents.llm.model import ROLES
from meadow_agents.llm.replay import Replay
from meadow_tui.session import Session
from meadow_tui.setup.settings import Settings
from tests.scripted import fenced, plan

QUESTIONS = ["What do the large orders total?", "Now double it"]
REPLIES = {
    QUESTIONS[1]: fenced("SELECT 2 * n AS n FROM summed", "View: doubled"),
    "The query failed": fenced("SELECT sum(total) AS n FROM large", "View: summed"),
    "task: step 2": fenced("SELECT sum(amount) AS n FROM large"),
    "task: step 1": fenced("SELECT * FROM orders WHERE total > 10", "View: large"),
    QUESTIONS[0]: plan("[sql] Keep those over 10.", "[sql] Add up the rows of {step1}."),
}


def reply_to(prompt):
    return next(reply for words, reply in REPLIES.items() if words in prompt[-1].content)


def open_session(source, resume=None):
    session = Session(Settings.from_options(sources=[str(source)], resume=resume))
    session.conversation.use_models(dict.fromkeys(ROLES, Replay("scripted", reply_to=reply_to)))
    return session


def kept_views(talk):
    return [view.name for view in talk.workspace.views if not view.draft]


def finish(talk, on_approval=lambda: None):
    """From wherever the conversation stands."""

    def send(command):
        for event in talk.send(command):
            if isinstance(event, Approved):
                on_approval()

    send(Order.RESUME)
    while talk.state.active or len(talk.state.exchanges) < len(QUESTIONS):
        assert talk.state.need != "failure", talk.answer
        send(Order.NEXT if talk.state.active else Ask(QUESTIONS[len(talk.state.exchanges)]))


def outcome(talk):
    return {
        "answers": [(e.question, e.answer.sql, e.answer.rows) for e in talk.state.exchanges],
        "steps": [[(c.label, c.handler, c.phase) for c in e.chats] for e in talk.state.exchanges],
        "views": list(talk.workspace.views),
        "memory": sorted(entry.sql for entry in talk.memory.entries),
    }


def main(source, last_call):
    calls = count()

    def on_call(*_):
        if next(calls) == last_call:
            os.kill(os.getpid(), signal.SIGKILL)

    with open_session(source) as session:
        talk = session.conversation
        sys.setprofile(on_call)
        finish(talk, lambda: sys.stdout.write(" ".join(kept_views(talk)) + "\n"))
        sys.setprofile(None)
    sys.stderr.write(str(next(calls)))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
