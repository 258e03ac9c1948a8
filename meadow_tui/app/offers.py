"""Suggested questions: starters for a new conversation, or follow-ups to an answer."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress

from textual.dom import DOMNode

from meadow_agents.analyses.suggesting import AUDIT, follow_up_suggestions
from meadow_data import MeadowError
from meadow_data.analysis import Problem, Suggestion
from meadow_data.common import in_background
from meadow_data.knowledge import TableProfile
from meadow_tui.app.engine import Engine


class Offers:
    """Finds suggestions in the background, and calls `on_found` when they are ready."""

    def __init__(self, owner: DOMNode, engine: Engine, on_found: Callable[[], None]) -> None:
        self.suggestions: list[Suggestion] = []
        self.profiles: list[TableProfile] = []
        self.problems: list[Problem] = []
        self._owner = owner
        self._engine = engine
        self._on_found = on_found
        self._subject: object = None
        self._cancel = threading.Event()

    def follow(self) -> None:
        """Start a new search if the answer, or the schema before any question, has changed."""
        engine = self._engine
        scene = self._engine.scene
        is_idle = engine.session and not (scene.busy or engine.is_connecting)
        reply = None if scene.state.readings else scene.answer
        subject: object
        if not is_idle:
            subject = None
        elif scene.state.exchanges:
            subject = reply.result if reply else None
        else:
            subject = engine.schema
        if subject is self._subject:
            return
        self.stop()
        self._subject = subject
        self.suggestions = []
        self._cancel = threading.Event()
        if subject is None:
            return
        workspace = engine.conversation.workspace
        cancel = self._cancel
        settings = engine.settings

        def find() -> tuple[list[Suggestion], list[TableProfile], list[Problem]]:
            starters: list[Suggestion] = []
            profiles: list[TableProfile] = []
            problems: list[Problem] = []
            with suppress(MeadowError), workspace.session(cancel):
                if reply:
                    has_model = settings.has_model and not settings.is_tour
                    return follow_up_suggestions(reply, workspace, has_model), [], []
                profiles = workspace.knowledge.known_profiles()
                if not settings.is_tour:
                    starters = workspace.semantic_layer.suggester.starters()
                    largest = sorted(profiles, key=lambda profile: -(profile.rows or 0))
                    problems = workspace.methods.grave_problems([one.name for one in largest])
            return ([*starters[:3], AUDIT] if problems else starters), profiles, problems

        async def find_and_store() -> None:
            outcome = await asyncio.wrap_future(in_background(find))
            if not cancel.is_set():
                self.suggestions, self.profiles, self.problems = outcome
                self._on_found()

        self._owner.run_worker(find_and_store)  # type: ignore[arg-type]

    def stop(self) -> None:
        """Cancel the running search."""
        self._cancel.set()

    def numbered(self, text: str) -> Suggestion | None:
        """Return the suggestion whose number, counted from 1, is this text, or None."""
        for number, suggestion in enumerate(self.suggestions, 1):
            if text == str(number):
                return suggestion
        return None
