"""Finding the schema cleaner's map of old names to new."""

import ast
import json
from contextlib import suppress

from meadow_agents.prompting.parsing.text import ReplyError, split_fences


def read_renames(text: str) -> dict[str, dict[str, str]]:
    fences, prose = split_fences(text)
    body = fences[-1].body if fences else prose
    found = _lenient_json(body[body.find("{") : body.rfind("}") + 1])
    if isinstance(found, dict) and all(
        isinstance(table, str)
        and isinstance(names, dict)
        and all(isinstance(name, str) and name for pair in names.items() for name in pair)
        for table, names in found.items()
    ):
        return found
    raise ReplyError('The reply holds no JSON object like {"table": {"old_name": "new_name"}}.')


def _lenient_json(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    # Python's syntax allows the trailing commas and single quotes that models slip in.
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(text)
    return None
