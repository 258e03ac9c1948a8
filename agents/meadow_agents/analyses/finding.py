"""Find a saved analysis by its name, also one that was saved on earlier files like these."""

from contextlib import suppress
from pathlib import Path

from meadow_agents.analyses.following import successors
from meadow_agents.memory.analysis import Analysis
from meadow_agents.memory.file import Contents
from meadow_agents.memory.of_sources import SourcesMemory, usual_files
from meadow_agents.memory.store import Memory
from meadow_agents.memory.successors import moved
from meadow_data import MeadowError, Workspace

ENDING = ".toml"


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
    analysis = saved_analysis(name, home, workspace)
    renamed = successors(analysis, workspace)
    if renamed or home is not memory:
        inherited = [moved(one, renamed, workspace) for one in home.contents.defined]
        own = (*memory.definitions.metrics, *memory.contents.defined)
        merged = Contents(memory.rules, defined=(*own, *inherited)).definitions
        workspace.knowledge.use_definitions(lambda: merged)
    return analysis


def saved_analysis(name: str, memory: Memory, workspace: Workspace) -> Analysis:
    """Return the analysis from this memory or, failing that, from that of earlier files."""
    if isinstance(memory, SourcesMemory) and not _saved_in(memory, name):
        memory = _predecessor(name, workspace) or memory
    return memory.analysis(name)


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
