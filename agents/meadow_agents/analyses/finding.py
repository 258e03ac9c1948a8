"""Find a saved analysis by its name, also one that was saved on earlier files like these."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from meadow_agents.analyses.following import in_sql, successors
from meadow_agents.memory.analysis import Analysis
from meadow_agents.memory.file import Contents, Named
from meadow_agents.memory.of_sources import SourcesMemory, usual_files
from meadow_agents.memory.store import Memory
from meadow_data import MeadowError, Workspace
from meadow_data.knowledge import Metric

ENDING = ".toml"

_SQL_PARTS = ("measure", "where", "time")


def analysis_named(name: str, memory: Memory, workspace: Workspace) -> Analysis:
    """Return the analysis, and make the workspace use the definitions that it was saved with.

    A name that ends in .toml is a file that holds one analysis.
    """
    home = memory
    if name.lower().endswith(ENDING):
        home = Memory(name)
        if len(home.contents.analyses) != 1:
            raise MeadowError(f"{name} must be a file that holds exactly one analysis.")
        name = home.contents.analyses[0].name
    elif isinstance(memory, SourcesMemory) and not _saved_in(memory, name):
        home = _predecessor(name, workspace) or memory
    analysis = home.analysis(name)
    renamed = successors(analysis, workspace)
    if renamed or home is not memory:
        inherited = [_moved(one, renamed, workspace) for one in home.contents.defined]
        own = memory.contents.defined if home is not memory else ()
        metrics = memory.definitions.metrics if home is not memory else ()
        merged = Contents(memory.rules, defined=(*metrics, *own, *inherited)).definitions
        workspace.knowledge.use_definitions(lambda: merged)
    return analysis


def stored(analysis: Analysis, name: str, memory: Memory, may_replace: bool) -> None:
    """Save the analysis in memory or, with the metrics, in a file of its own."""
    if not name.lower().endswith(ENDING):
        memory.save(analysis, may_replace)
        return
    own = Memory(name)
    own.save(analysis, may_replace)
    own.define(*memory.definitions.metrics)


def plain_name(name: str) -> str:
    return Path(name).stem if name.lower().endswith(ENDING) else name


def _saved_in(memory: Memory, name: str) -> Analysis | None:
    return next((one for one in memory.contents.analyses if one.key == name.lower()), None)


def _predecessor(name: str, workspace: Workspace) -> Memory | None:
    """Return the latest memory whose analysis of this name fits. Raises if none fits."""
    misfit = None
    for memory in map(Memory, usual_files()):
        analysis = None
        with suppress(MeadowError):
            analysis = _saved_in(memory, name)
        if analysis and analysis.headers:
            try:
                successors(analysis, workspace)
            except MeadowError as error:
                misfit = misfit or error
            else:
                return memory
    if misfit:
        raise misfit
    return None


def _moved(named: Named, renamed: dict[str, str], workspace: Workspace) -> Named:
    if isinstance(named, Analysis):
        return named
    named = named.with_tables(lambda table: renamed.get(table, table))
    if isinstance(named, Metric):
        parts = {one: in_sql(getattr(named, one), renamed, workspace) for one in _SQL_PARTS}
        return replace(named, **parts)
    return named
