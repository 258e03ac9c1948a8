"""Suggested questions: starters for a new conversation, or follow-ups to an answer."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from textual.dom import DOMNode

from meadow_agents.analyses.suggesting import first_suggestions, follow_up_suggestions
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
        self._starters: list[Suggestion] = []
        self._forecasts: list[Suggestion] = []
        self._last_taken = ""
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
        exchanges = scene.state.exchanges
        was_on_offer = bool(exchanges) and exchanges[-1].question == self._last_taken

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
                    largest = sorted(profiles, key=lambda profile: -(profile.rows or 0))
                    names = [profile.name for profile in largest]
                    problems = workspace.methods.grave_problems(names)
                    has_problems = bool(workspace.methods.problems_at_a_glance(names))
                    starters = first_suggestions(workspace, has_problems)
            return starters, profiles, problems

        async def find_and_store() -> None:
            outcome = await asyncio.wrap_future(in_background(find))
            if not cancel.is_set():
                self.suggestions, self.profiles, self.problems = outcome
                if reply:
                    self._carry_over(was_on_offer)
                else:
                    self._starters = self.suggestions
                    self._forecasts = []
                self._on_found()

        self._owner.run_worker(find_and_store)  # type: ignore[arg-type]

    def _carry_over(self, was_on_offer: bool) -> None:
        """Where an offered question leads no further, offer the first ones again."""
        if forecasts := [one for one in self.suggestions if one.forecast]:
            self._forecasts = forecasts
        if was_on_offer and not self.suggestions:
            offered = [*self._starters, *self._forecasts]
            self.suggestions = [replace(one, label=one.question) for one in offered]

    def stop(self) -> None:
        """Cancel the running search."""
        self._cancel.set()

    def take(self, text: str) -> Suggestion | None:
        """Return the suggestion whose number, counted from 1, is this text, and note the choice."""
        for number, suggestion in enumerate(self.suggestions, 1):
            if text == str(number):
                self._last_taken = suggestion.question
                return suggestion
        return None
