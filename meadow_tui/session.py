"""A conversation as the command line and the app have it: on its source, and being saved."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import chain

from meadow_agents import Conversation, UserAgent
from meadow_agents.engine.commands import Command, Moved, Settle
from meadow_agents.events import Event
from meadow_agents.history import folder
from meadow_agents.history.log import Log
from meadow_agents.history.saved import Saved, read, remarks
from meadow_agents.llm.progress import Progress
from meadow_agents.memory.guesses import Guesses
from meadow_data import MeadowError, Workspace
from meadow_data.open_sources import Batches
from meadow_data.sources import as_path, from_identity, identity, is_server, matching, title
from meadow_tui.setup.settings import Settings


class Session(AbstractContextManager["Session"]):
    def __init__(self, settings: Settings, index_wait: float | None = None) -> None:
        summary = folder.find(settings.resume, _source_of(settings)) if settings.resume else None
        saved = read(summary.path) if summary else None
        asked_for = settings.sources
        settings, self.workspace = (
            reopen(summary, saved, settings)
            if summary and saved
            else (settings, settings.open_workspace())
        )
        self.settings = settings
        self.conversation = Conversation(
            self.workspace,
            memory=settings.memory_choice,
            user=UserAgent(settings.auto_advance),
            index_wait=index_wait,
            **settings.engine_options,
        )
        self.log = Log(self.workspace, settings.rules, saved)
        self.conversation.save_to(self.log, saved)
        if settings.no_history:
            self.log.close()
        self.remarks = remarks(saved, self.workspace) if saved else []
        """What has changed under a conversation that is resumed."""
        if summary and self.workspace.source != summary.source:
            list(self.conversation.send(Moved()))
        known = self.workspace.source.split()
        if further := [source for source in asked_for if identity([source]) not in known]:
            self.conversation.add_source(*further)

    def send(self, command: Command, report: Callable[[Progress], None]) -> Iterator[Event]:
        """As the conversation's method does. A settled guess is also remembered."""
        events, before = self.conversation.send(command, report), self.workspace.opened.options

        def remembering() -> Iterator[Event]:
            yield from events
            Guesses(self.settings.memory_choice).change(
                before.settled, self.workspace.opened.options.settled
            )

        return remembering() if isinstance(command, Settle) else events

    def use_models_of(self, settings: Settings) -> None:
        self.conversation.use_models(settings.models)
        self.conversation.read_ahead()
        self.settings = settings

    def close(self) -> None:
        """The log first, so that what was under way is resumed rather than found cancelled."""
        self.log.close()
        self.conversation.cancel()
        self.workspace.close()

    def __exit__(self, *_: object) -> None:
        self.close()


def reopen(summary: folder.Summary, saved: Saved, settings: Settings) -> tuple[Settings, Workspace]:
    """Open a saved conversation's sources as it had them."""
    first, *later = _batches_to_resume(summary, saved, settings)
    settings = replace(
        settings,
        sources=first,
        read_options={**saved.read_options, **settings.read_options},
        private=summary.private,
        rules=tuple(dict.fromkeys([*saved.rules, *settings.rules])),
    )
    workspace = settings.open_workspace()
    if later:
        # One that was opened on the way does not keep the rest from being resumed.
        opened, may_lack = workspace.opened, identity([*chain(*later)]).split()
        workspace.change_sources(opened.reopened((first, *later), opened.options, may_lack))
    return settings, workspace


def _source_of(settings: Settings) -> str | None:
    """When resuming, no source stands for whichever the conversation had."""
    return identity(settings.sources) or None


def _batches_to_resume(summary: folder.Summary, saved: Saved, settings: Settings) -> Batches:
    """The conversation's own sources. One that is gone gives way to any that are new."""
    if settings.private and not summary.private:
        raise MeadowError(
            f"The conversation {summary.id} was not private, and its history quotes stored "
            "values. Resume it without --private, or start a new one."
        )
    if settings.sources and not summary.source:
        raise MeadowError(f"The conversation {summary.id} is about no database. Leave SOURCE out.")
    # A URL is saved without its password, which the config or the command line may have.
    urls = [*filter(is_server, settings.config.sources.values()), *settings.sources]
    given = {identity([source]): source for source in urls}
    known = saved.state.sources or (tuple(summary.source.split()),)
    batches = [[given.get(one) or from_identity(one)[0] for one in batch] for batch in known]
    new = [
        source for source in settings.sources if identity([source]) not in summary.source.split()
    ]
    for batch in batches:
        gone = [source for source in batch if _is_gone(source)]
        if gone and new and (batch is batches[0] or title(gone) == title(new)):
            batch[:], new = [*(s for s in batch if s not in gone), *new], []
        elif gone and batch is batches[0]:
            raise MeadowError(
                f"{gone[0]} is no longer there. Give its new place: "
                f"meadow PATH --resume {summary.id}"
            )
    return tuple(map(tuple, batches))


def _is_gone(source: str) -> bool:
    return not (is_server(source) or as_path(source).exists() or matching(as_path(source)))
