"""Asking a model through the client alone, with waits that are noted and not made."""

import threading

from meadow_agents.llm.client import Client
from meadow_agents.llm.meter import Meter
from meadow_agents.llm.model import FREE, PromptPart, Usage
from meadow_agents.llm.progress import Notice

PROMPT = (
    PromptPart("system", "The schema."),
    PromptPart("system", "The role."),
    PromptPart("user", "How many orders?"),
)


class NotedWaits(threading.Event):
    def __init__(self):
        super().__init__()
        self.seconds = []

    def wait(self, timeout=None):
        self.seconds.append(timeout)
        return self.is_set()


class Asker:
    def __init__(self, model, cache=None):
        self.model, self.client, self.progress = model, Client(cache), []
        self.meter = Meter(Usage(), Usage(30, known_cost=1.0), NotedWaits(), self.progress.append)

    def ask(self, shape=FREE, prompt=PROMPT):
        return self.client.ask("swift", self.model, prompt, self.meter, shape)

    @property
    def waits(self):
        return self.meter.cancel.seconds

    @property
    def notices(self):
        return " ".join(item.text for item in self.progress if isinstance(item, Notice))

    @property
    def usage(self):
        return sum((call.usage for call in self.meter.calls), Usage())
