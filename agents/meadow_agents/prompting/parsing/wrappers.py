"""Queries that come wrapped as other tools taught the model to wrap them."""

import json
import re
from contextlib import suppress

_JSON_FENCE = re.compile(r"(?is)```(?:json)?\s*(\{.*?\})\s*```")
_IS_A_QUERY = re.compile(r"\s*(?:(?:SELECT|select)\s|(?i:with\s+(recursive\s+)?\w+\s+as\b))")
_HOLDS_A_QUERY = re.compile(r"(?i)```|\bselect\b.*\bfrom\b|(?-i:\bSELECT\b)")
_LABELLED = re.compile(
    r"(?ims)^[ \t]*SQL ?Query:\s*(?!\s*`)(.*?)\s*(?=^\s*(?:SQL ?Result|Answer):|\Z)"
)
_INVENTED_RESULT = re.compile(r"(?ims)(?:^[ \t]*|(?<=;) *)SQL ?Result:.*")


def unwrapped(text: str) -> str:
    """The reply with its query in a fence, and without a result that the model made up."""
    text = _JSON_FENCE.sub(lambda found: _from_json(found[1]) or found[0], text)
    text = _from_json(text.strip()) or text
    text = _LABELLED.sub(lambda found: f"{in_fence(_unquoted(found[1]))}\n", text)
    # What follows a made-up result is kept if it holds another query, which may be a correction.
    return _INVENTED_RESULT.sub(lambda m: m[0] if _HOLDS_A_QUERY.search(m[0]) else "", text)


def _from_json(text: str) -> str | None:
    """Each query of the object that the text opens with, then the rest of the text."""
    with suppress(ValueError, AttributeError, RecursionError):
        fields, end = json.JSONDecoder(strict=False).raw_decode(text)
        values = (value for value in fields.values() if isinstance(value, str))
        if queries := [value.strip() for value in values if _IS_A_QUERY.match(value)]:
            return "\n".join([*map(in_fence, queries), text[end:]]).strip()
    return None


def _unquoted(query: str) -> str:
    found = re.fullmatch(r'(?is)"\s*((?:select|with)\b.*)";?', query)
    return found[1].replace('\\"', '"') if found else query


def in_fence(query: str) -> str:
    return query if query.startswith("```") else f"```sql\n{query}\n```"
