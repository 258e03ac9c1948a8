"""Queries that come wrapped as other tools taught the model to wrap them."""

import json
import re
from contextlib import suppress

_JSON_FENCE = re.compile(r"(?is)```(?:json)?\s*(\{.*?\})\s*```")
_QUERY_KEY = re.compile(r"(?i)(final[ _]?)?(sql|query|sql[ _]?(query|statement))")
_LABELLED = re.compile(
    r"(?ims)^[ \t]*SQL ?Query:\s*(?!\s*`)(.*?)\s*(?=^\s*(?:SQL ?Result|Answer):|\Z)"
)
_INVENTED_RESULT = re.compile(r"(?ims)(?:^[ \t]*|(?<=;) *)SQL ?Result:.*")


def unwrapped(text: str) -> str:
    """The reply with its query in a fence, and without a result that the model made up."""
    if query := _from_json(text.strip()):
        return _fenced(query)
    text = _JSON_FENCE.sub(lambda m: _fenced(q) if (q := _from_json(m[1])) else m[0], text)
    text = _LABELLED.sub(lambda found: f"{_fenced(_unquoted(found[1]))}\n", text)
    # What follows a made-up result is kept if it holds another query, which may be a correction.
    return _INVENTED_RESULT.sub(lambda m: m[0] if re.search(r"\bSELECT\b", m[0]) else "", text)


def _from_json(text: str) -> str | None:
    with suppress(ValueError, AttributeError, RecursionError):
        fields = json.loads(text, strict=False).items()
        queries = [v for key, v in fields if _QUERY_KEY.fullmatch(key) and isinstance(v, str)]
        return queries[0].strip() if len(queries) == 1 else None
    return None


def _unquoted(query: str) -> str:
    found = re.fullmatch(r'(?is)"\s*((?:select|with)\b.*)";?', query)
    return found[1].replace('\\"', '"') if found else query


def _fenced(query: str) -> str:
    return f"```sql\n{query}\n```"
