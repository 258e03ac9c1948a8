"""The last stop for an error: one line for the user, and an exit status."""

import os
import re
import sys
from contextlib import suppress
from itertools import pairwise

import click

from meadow_agents.llm.secrets import keep_secret, redact
from meadow_agents.state.answer import Answer
from meadow_data import Cancelled, MeadowError, QueryError
from meadow_tui.cli.headless.output import print_json
from meadow_tui.console import INTERRUPTED, NO_ANSWER, WRONG_USAGE, say
from meadow_tui.setup.config import read_config
from meadow_tui.signals import told_to_stop


def report_failure(error: BaseException, arguments: list[str]) -> int:
    # It may have failed before any model was made, which is when keys become known.
    words = [word for argument in arguments for word in argument.split("=", 1)]
    for option, value in pairwise(words):
        keep_secret(value if re.fullmatch("--.*api.key", option) else None)
    message, status = _explain(KeyboardInterrupt() if told_to_stop.is_set() else error)
    say(f"meadow: {redact(message)}")
    try:
        if _wants_json(words):
            print_json(Answer("failed", error=redact(message)))
        sys.stdout.flush()
    except OSError:
        # Otherwise Python tries again as it exits, and complains.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return status


def _wants_json(words: list[str]) -> bool:
    """Read from the raw arguments, since it may be their parsing that failed."""
    chosen = [value for option, value in pairwise(words) if option == "--format"]
    usual = os.environ.get("MEADOW_FORMAT")
    with suppress(MeadowError):
        usual = usual or read_config().options.get("format")
    return (chosen[-1] if chosen else usual) == "json"


def _explain(error: BaseException) -> tuple[str, int]:
    match error:
        case KeyboardInterrupt() | click.Abort() | Cancelled():
            return "Interrupted.", INTERRUPTED
        case click.ClickException():
            return f"{error.format_message()} See meadow --help.", WRONG_USAGE
        case QueryError():
            return str(error), NO_ANSWER
        case MeadowError():
            return str(error), WRONG_USAGE
        case OSError():
            return f"Could not read or write: {error}", NO_ANSWER
    return f"This is a fault in Meadow: {type(error).__name__}: {error}", NO_ANSWER
