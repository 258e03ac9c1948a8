"""Switch a conversation's workspace to other sources, and describe that as an event."""

from meadow_agents.events import SourcesChanged
from meadow_agents.state.state import State
from meadow_data import Workspace
from meadow_data.open_sources import OpenSources


def change_sources(workspace: Workspace, opened: OpenSources, state: State) -> SourcesChanged:
    """Change the sources. The event holds the conversation's views that had to be rewritten."""
    changed = workspace.change_sources(opened)
    view_names = {shared.view.name.lower() for shared in state.views}
    changes = tuple((name, view) for name, view in changed.items() if name in view_names)
    return SourcesChanged(opened.known_as, changes)
