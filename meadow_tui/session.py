"""A conversation as the command line and the app have it: on its source, and being saved."""

from contextlib import AbstractContextManager
from dataclasses import replace

from meadow_agents import Conversation, UserAgent
from meadow_agents.history import folder
from meadow_agents.history.log import Log
from meadow_agents.history.saved import read, remarks
from meadow_data import MeadowError
from meadow_data.sources import as_path, identity, is_server, matching
from meadow_tui.setup.settings import Settings


class Session(AbstractContextManager["Session"]):
    def __init__(self, settings: Settings, index_wait: float | None = None) -> None:
        summary = folder.find(settings.resume, _source_of(settings)) if settings.resume else None
        saved = read(summary.path) if summary else None
        if summary and saved:
            rules = tuple(dict.fromkeys([*saved.rules, *settings.rules]))
            settings = replace(
                settings,
                sources=_sources_to_resume(summary, settings),
                read_options={**saved.read_options, **settings.read_options},
                private=summary.private,
                rules=rules,
            )
        self.settings = settings
        self.workspace = settings.open_workspace()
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


def _source_of(settings: Settings) -> str | None:
    """When resuming, no source stands for whichever the conversation had."""
    return identity(settings.sources) or None


def _sources_to_resume(summary: folder.Summary, settings: Settings) -> tuple[str, ...]:
    if settings.private and not summary.private:
        raise MeadowError(
            f"The conversation {summary.id} was not private, and its history quotes stored "
            "values. Resume it without --private, or start a new one."
        )
    paths = [as_path(source) for source in summary.sources if not is_server(source)]
    gone = [path for path in paths if not (path.exists() or matching(path))]
    if gone and not settings.sources:
        raise MeadowError(
            f"{gone[0]} is no longer there. Give its new place: meadow PATH --resume {summary.id}"
        )
    if not settings.sources:
        # A URL is saved without its password, which the config may have.
        same = (
            s
            for s in settings.config.sources.values()
            if is_server(s) and identity([s]) == summary.source
        )
        return tuple(same)[:1] or summary.sources
    if summary.source != _source_of(settings) and not gone:
        about = " ".join(summary.sources) or "no database"
        raise MeadowError(f"The conversation {summary.id} is about {about}. Leave SOURCE out.")
    return settings.sources
