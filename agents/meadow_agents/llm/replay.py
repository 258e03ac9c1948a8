"""Replies that were written beforehand, standing in for a model in the tour."""

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from meadow_agents.llm.model import Completion, Model, Prompt, Usage
from meadow_data import Cancelled


@dataclass(frozen=True)
class Replay(Model):
    reply_to: Callable[[Prompt], str] = field(kw_only=True)
    """Raises `ModelError` for a prompt that nothing was written for."""
    seconds_a_word: float = field(default=0.0, kw_only=True)

    def complete(
        self, prompt: Prompt, on_text: Callable[[str], None], cancel: threading.Event
    ) -> Completion:
        text = self.reply_to(prompt)
        for word in re.findall(r"\S+\s*", text):
            if cancel.wait(self.seconds_a_word):
                raise Cancelled
            on_text(word)
        return Completion(text, "stop", Usage())
