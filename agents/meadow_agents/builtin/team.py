"""Assemble the planner's team from the built-in agents, the user's own and those of plugins."""

from collections.abc import Collection, Sequence
from importlib.metadata import entry_points
from typing import Literal, TypeVar

from meadow_agents.builtin.agents.attributes import AttributeDetector
from meadow_agents.builtin.agents.clarifier import Clarifier
from meadow_agents.builtin.agents.cleaner import SchemaCleaner
from meadow_agents.builtin.agents.methods import Auditor, ChangeExplainer, Forecaster
from meadow_agents.builtin.agents.planner import Decomposer, LeadPlanner
from meadow_agents.builtin.agents.prepared import (
    PreparedAudit,
    PreparedForecast,
    PreparedQuery,
    PreparedWhy,
)
from meadow_agents.builtin.agents.python import PythonWriter
from meadow_agents.builtin.agents.recall import Recall
from meadow_agents.builtin.agents.schema_guide import SchemaGuide
from meadow_agents.builtin.agents.selector import TableSelector
from meadow_agents.builtin.agents.sql import SqlWriter, TypedSql
from meadow_agents.builtin.columns.agents import ColumnGenerator
from meadow_agents.builtin.columns.judging import LabelStore
from meadow_agents.builtin.executors.plan import Constraint
from meadow_agents.builtin.investigation.concluder import Concluder
from meadow_agents.engine.base import Agent, Executor
from meadow_agents.parts import PARTS
from meadow_agents.state.messages import Step
from meadow_data import MeadowError

T = TypeVar("T")


def assemble(
    agents: Sequence[Agent],
    executors: Sequence[Executor],
    constraints: Sequence[Constraint],
    cache: bool | Literal["refresh"],
    without: Collection[str],
) -> Agent:
    """Return the lead planner with its team, leaving out the parts named in `without`.

    An added agent replaces a built-in one of the same name. `executors` review the SQL writer's
    queries, and `constraints` check each plan.
    """
    if unknown := sorted({*without} - PARTS.keys()):
        raise MeadowError(f"There is no part {unknown[0]}. They are {', '.join(PARTS)}.")
    added_agents, added_executors = plugins()
    added = [*added_agents, *agents]
    reviewers = [*added_executors, *executors]
    _require_named(agents, Agent)
    _require_named(executors, Executor)
    by_name = {agent.name: agent for agent in [SqlWriter(reviewers, without), *added]}
    writer = by_name[SqlWriter.name]
    built_in = [
        writer,
        PythonWriter(),
        ColumnGenerator(LabelStore(cache)),
        ChangeExplainer(),
        Auditor(),
        Forecaster(),
        Decomposer([writer]),
        AttributeDetector(),
        TableSelector(),
        SchemaCleaner(),
        SchemaGuide(),
        Clarifier(),
        TypedSql(),
        Recall(),
        PreparedQuery(),
        PreparedWhy(),
        PreparedAudit(),
        PreparedForecast(),
    ]
    team = {agent.name: agent for agent in [*built_in, *added] if agent.name not in without}
    own = [SqlWriter.name, ChangeExplainer.name, Auditor.name, Forecaster.name, PythonWriter.name]
    helpers = [*own, *(agent.name for agent in added)]
    team[Concluder.name] = Concluder(
        [team[name] for name in dict.fromkeys(helpers) if name in team]
    )
    return LeadPlanner(list(team.values()), [_ends_in_an_answer, *constraints])


def _ends_in_an_answer(plan: Sequence[Step]) -> str | None:
    if plan[-1].agent in (AttributeDetector.name, TableSelector.name):
        return f"The plan ends with {plan[-1].agent}, which only prepares a later step."
    return None


def plugins() -> tuple[list[Agent], list[Executor]]:
    """Return the agents and executors that installed packages add. Raises `MeadowError`."""
    agents = _installed("meadow.agents", Agent)  # type: ignore[type-abstract]
    executors = _installed("meadow.executors", Executor)  # type: ignore[type-abstract]
    return agents, executors


def _installed(group: str, kind: type[T]) -> list[T]:
    instances = []
    for entry in sorted(entry_points(group=group), key=lambda entry: entry.name):
        try:
            loaded = entry.load()
            instances.append(loaded if isinstance(loaded, kind) else loaded())
        except Exception as error:
            raise MeadowError(
                f"The plugin {entry.name} ({entry.value}) could not be loaded: {error}. "
                "Repair or uninstall its package."
            ) from None
    _require_named(instances, kind)
    return instances


def _require_named(members: Sequence[object], kind: type) -> None:
    for member in members:
        if not isinstance(member, kind) or not getattr(member, "name", ""):
            raise MeadowError(f"{member!r} must be an instance of {kind.__name__} with a name.")
