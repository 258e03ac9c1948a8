"""A conversation as the command line and the app have it: on its source, and being saved."""

from dataclasses import replace
from typing import Self

from meadow_agents.history import folder
from meadow_agents.history.log import Log
from meadow_agents.history.saved import read, remarks
from meadow_data import MeadowError, SourceError
from meadow_tui.settings import Settings


class Session:
    def __init__(self, settings: Settings, index_wait: float | None = None) -> None:
        summary = folder.find(settings.resume, _source_of(settings)) if settings.resume else None
        saved = read(summary.path) if summary else None
        if summary and saved:
            rules = tuple(dict.fromkeys([*saved.rules, *settings.rules]))
            source = _source_to_resume(summary, settings)
            settings = replace(settings, source=source, private=summary.private, rules=rules)
        self.settings = settings
        self.workspace = settings.open_workspace()
        self.conversation = settings.start_conversation(self.workspace, index_wait)
        self.log = Log(self.workspace, settings.rules, saved)
        self.conversation.save_to(self.log, saved)
        if settings.no_history:
            self.log.close()
        self.remarks = remarks(saved, self.workspace) if saved else []
        """What has changed under a conversation that is resumed."""

    def use_models_of(self, settings: Settings) -> None:
        self.conversation.use_models(settings.models)
        self.settings = settings

    def close(self) -> None:
        """The log first, so that what was under way is resumed rather than found cancelled."""
        self.log.close()
        self.conversation.cancel()
        self.workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _source_of(settings: Settings) -> str | None:
    """When resuming, an empty source stands for whichever the conversation had."""
    return settings.open_workspace().source if settings.source else None


def _source_to_resume(summary: folder.Summary, settings: Settings) -> str:
    if settings.private and not summary.private:
        raise MeadowError(
            f"The conversation {summary.id} was not private, and its history quotes stored "
            "values. Resume it without --private, or start a new one."
        )
    if not settings.source:
        return summary.source
    try:
        own = Settings(summary.source).open_workspace().source
    except SourceError:
        return settings.source  # It has been moved.
    if own != _source_of(settings):
        about = summary.source or "no database"
        raise MeadowError(f"The conversation {summary.id} is about {about}. Leave SOURCE out.")
    return settings.source
