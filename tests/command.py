"""The command line, run in this process."""

import io
import json
import sys
from dataclasses import dataclass

import pytest

from meadow_tui.cli.main import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda word: pytest.fail(f"bare {word}"))


@pytest.fixture
def meadow(capsys, monkeypatch):
    """Run the command in this process, where litellm is loaded only once."""

    def run(*arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with pytest.raises(SystemExit) as exit_:
            main([str(argument) for argument in arguments])
        return Outcome(exit_.value.code, *capsys.readouterr())

    return run
