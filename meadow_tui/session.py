"""Open a conversation with its data sources and its log, for the command line and the app."""

from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import chain

from meadow_agents import Conversation, UserAgent
from meadow_agents.engine.commands import Moved
from meadow_agents.history import folder
from meadow_agents.history.log import Log
from meadow_agents.history.saved import Saved, read, remarks
from meadow_agents.memory.guesses import Guesses
from meadow_data import MeadowError, Workspace
from meadow_data.open_sources import Batches
from meadow_data.sources import (
    as_path,
    from_identity,
    identity,
    is_download,
    is_server,
    matching,
    title,
)
from meadow_tui.setup.settings import Settings


class Session(AbstractContextManager["Session"]):
    """A new or resumed conversation, with its workspace and the log that saves it."""

    def __init__(self, settings: Settings, index_wait: float | None = None) -> None:
        summary = folder.find(settings.resume, _source_of(settings)) if settings.resume else None
        saved = read(summary.path) if summary else None
        requested_sources = settings.sources
        if summary and saved:
            settings, self.workspace = reopen(summary, saved, settings)
        else:
            self.workspace = settings.open_workspace()
        self.settings = settings
        self.conversation = Conversation(
            self.workspace,
            memory=settings.memory_choice,
            user=UserAgent(settings.auto_advance),
            index_wait=index_wait,
            wording=settings.shows_sentences,
            **settings.engine_options,
        )
        self.conversation.guesses = Guesses(settings.memory_choice)
        self.log = Log(self.workspace, settings.rules, saved)
        self.conversation.save_to(self.log, saved)
        if settings.no_history:
            self.log.close()
        self.remarks = remarks(saved, self.workspace) if saved else []
        """Warnings about what has changed since a resumed conversation was saved."""
        if summary and self.workspace.source != summary.source:
            list(self.conversation.send(Moved()))
        open_ids = self.workspace.source.split()
        new_sources = [source for source in requested_sources if identity([source]) not in open_ids]
        if new_sources:
            self.conversation.add_source(*new_sources)

    def use_models_of(self, settings: Settings) -> None:
        """Adopt these settings, and switch the conversation to their models."""
        self.conversation.use_models(settings.models)
        self.conversation.read_ahead()
        self.settings = settings

    def close(self) -> None:
        """Close the log, cancel any running work, and close the workspace.

        The log is closed first, so that it does not record the cancellation and the work can be
        resumed.
        """
        self.log.close()
        self.conversation.cancel()
        self.workspace.close()

    def __exit__(self, *_: object) -> None:
        self.close()


def reopen(summary: folder.Summary, saved: Saved, settings: Settings) -> tuple[Settings, Workspace]:
    """Open a saved conversation's sources with its saved options.

    Return the settings, merged with those options, and the workspace.
    """
    first_batch, *later_batches = _batches_to_resume(summary, saved, settings)
    settings = replace(
        settings,
        sources=first_batch,
        read_options={**saved.read_options, **settings.read_options},
        private=summary.private,
        rules=tuple(dict.fromkeys([*saved.rules, *settings.rules])),
    )
    workspace = settings.open_workspace()
    if later_batches:
        # A source that was added in mid-conversation may be missing. The rest still resume.
        opened = workspace.opened
        optional_ids = identity([*chain(*later_batches)]).split()
        workspace.change_sources(
            opened.reopened((first_batch, *later_batches), opened.options, optional_ids)
        )
    return settings, workspace


def _source_of(settings: Settings) -> str | None:
    """Return the identity of the given sources, or None to match any saved conversation."""
    return identity(settings.sources) or None


def _batches_to_resume(summary: folder.Summary, saved: Saved, settings: Settings) -> Batches:
    """Return the conversation's sources, grouped as they were opened.

    A file that no longer exists is replaced by the new sources on the command line.
    """
    if settings.private and not summary.private:
        raise MeadowError(
            f"The conversation {summary.id} was not private, and its history quotes stored "
            "values. Resume it without --private, or start a new one."
        )
    if settings.sources and not summary.source:
        raise MeadowError(f"The conversation {summary.id} is about no database. Leave SOURCE out.")
    # A URL is saved without its password, which the config or the command line may have.
    urls = [*filter(is_server, settings.config.sources.values()), *settings.sources]
    sources_by_id = {identity([source]): source for source in urls}
    saved_batches = saved.state.sources or (tuple(summary.source.split()),)
    batches = [
        [sources_by_id.get(source_id) or from_identity(source_id)[0] for source_id in saved_ids]
        for saved_ids in saved_batches
    ]
    new_sources = [
        source for source in settings.sources if identity([source]) not in summary.source.split()
    ]
    for batch in batches:
        gone = [source for source in batch if _is_gone(source)]
        is_first = batch is batches[0]
        if gone and new_sources and (is_first or title(gone) == title(new_sources)):
            remaining = [source for source in batch if source not in gone]
            batch[:] = [*remaining, *new_sources]
            new_sources = []
        elif gone and is_first:
            raise MeadowError(
                f"{gone[0]} is no longer there. Give its new place: "
                f"meadow PATH --resume {summary.id}"
            )
    return tuple(map(tuple, batches))


def _is_gone(source: str) -> bool:
    return not (
        is_server(source)
        or is_download(source)
        or as_path(source).exists()
        or matching(as_path(source))
    )
