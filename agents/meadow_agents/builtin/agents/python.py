"""Agents that give a program: about the data, or for a problem that needs none."""

from meadow_agents.builtin.compact.query import FENCE_END, RAN_ON
from meadow_agents.builtin.escalation.critic import Critic
from meadow_agents.builtin.escalation.vote import Vote
from meadow_agents.builtin.executors.explore import Explore
from meadow_agents.builtin.executors.python import RunPython
from meadow_agents.engine.base import Agent
from meadow_agents.engine.turn import Turn
from meadow_agents.llm.errors import ReplyTooLong
from meadow_agents.llm.model import ReplyShape
from meadow_agents.sandbox.data_access import MAX_ROWS

_PROGRAM_TOKENS = 600
# Left to itself, a small model writes a `query` of its own, with invented rows.
_START_OF_ANALYSIS = 'import statistics\nrows = query("SELECT'


class PythonWriter(Agent):
    name = "python"
    description = "does in Python what SQL does badly: statistics, fits, text handling"
    executors = (Explore(), RunPython(), Vote(), Critic())

    def generate_reply(self, turn: Turn) -> str:
        if turn.is_compact():
            return _ask_for_program(turn, "compact_python", _START_OF_ANALYSIS)
        engine, sandbox = turn.workspace.engine_to_write_for, turn.prompt("sandbox")
        return turn.ask_model(
            turn.prompt("python", engine=engine, sandbox=sandbox, max_rows=f"{MAX_ROWS:,}")
        )


class Solver(Agent):
    name = "solver"
    executors = (RunPython(), Vote(), Critic())

    def generate_reply(self, turn: Turn) -> str:
        if turn.is_compact():
            return _ask_for_program(turn, "compact_solver")
        return turn.ask_model(turn.prompt("solver", sandbox=turn.prompt("sandbox")))


def _ask_for_program(turn: Turn, template: str, start: str = "") -> str:
    shape = ReplyShape(f"```python\n{start}", FENCE_END, _PROGRAM_TOKENS)
    try:
        return turn.ask_shaped(turn.prompt(template), shape)
    except ReplyTooLong:
        return RAN_ON
