"""Agents that give a program: about the data, or for a problem that needs none."""

from meadow_agents.executors.critic import Critic
from meadow_agents.executors.explore import Explore
from meadow_agents.executors.python import RunPython
from meadow_agents.executors.vote import Vote
from meadow_agents.roles import Agent
from meadow_agents.sandbox.data_access import MAX_ROWS
from meadow_agents.turn import Turn


class PythonWriter(Agent):
    name = "python"
    description = "does in Python what SQL does badly: statistics, fits, text handling"
    executors = (Explore(), RunPython(), Vote(), Critic())

    def generate_reply(self, turn: Turn) -> str:
        engine, sandbox = turn.workspace.engine, turn.prompt("sandbox")
        return turn.ask_model(
            turn.prompt("python", engine=engine, sandbox=sandbox, max_rows=f"{MAX_ROWS:,}")
        )


class Solver(Agent):
    name = "solver"
    executors = (RunPython(), Vote(), Critic())

    def generate_reply(self, turn: Turn) -> str:
        return turn.ask_model(turn.prompt("solver", sandbox=turn.prompt("sandbox")))
