"""Convert events to JSON and back. A test fixture keeps logs of earlier releases readable."""

import hashlib
import json
import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from meadow_agents.events import Event
from meadow_agents.history.names import CLASSES, PARTS, RENAMED_FIELDS, STORED_NAMES
from meadow_agents.llm.model import Call
from meadow_agents.llm.progress import Called
from meadow_agents.state.answer import Answer
from meadow_agents.state.messages import Reply
from meadow_data import Result
from meadow_data.common import as_text, shorten
from meadow_data.query import LocalRows
from meadow_data.sql import Row
from meadow_data.summaries import Conclusion

SAVED_ROWS = 10
_SAVED_CELL_CHARS = 1_000
_SHARED_FROM_CHARS = 200

_SCALAR_CODECS: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    bytes: (bytes.hex, bytes.fromhex),
    float: (repr, float),
    Decimal: (str, Decimal),
    UUID: (str, UUID),
    date: (date.isoformat, date.fromisoformat),
    datetime: (datetime.isoformat, datetime.fromisoformat),
    time: (time.isoformat, time.fromisoformat),
    timedelta: (timedelta.total_seconds, lambda seconds: timedelta(seconds=seconds)),
}
_READERS = {kind.__name__: read for kind, (_, read) in _SCALAR_CODECS.items()}


class Encoder:
    """Encodes events as JSON records.

    A value that recurs, such as a reply on its way through the executors, is defined once and then
    referred to by its hash. `known` holds the hashes that the log has defined already.
    """

    def __init__(self, known: set[str]) -> None:
        self._known = known
        self._latest_rows: dict[int, tuple[object, Any]] = {}
        self._definitions: list[dict[str, Any]] = []

    def records(self, item: Event | Called) -> list[dict[str, Any]]:
        """Return the records to append for an item: any new definitions, then the item itself."""
        self._definitions = []
        encoded = self._encode(item)
        return [*self._definitions, {"call" if isinstance(item, Called) else "event": encoded}]

    def _encode(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._reference(value) if len(value) >= _SHARED_FROM_CHARS else value
        is_finite_float = type(value) is float and math.isfinite(value)
        if value is None or isinstance(value, int) or is_finite_float:
            return value
        if type(value) in _SCALAR_CODECS:
            write, _ = _SCALAR_CODECS[type(value)]
            return {"@": type(value).__name__, "is": write(value)}
        if type(value) is tuple:
            return list(map(self._encode, value))
        if type(value) in (list, dict):
            items = value.items() if isinstance(value, dict) else value
            return {"@": type(value).__name__, "of": list(map(self._encode, items))}
        if type(value) not in STORED_NAMES:
            return as_text(value)
        if not isinstance(value, (Result, LocalRows)):
            return self._record(_with_few_rows(value))
        if id(value) not in self._latest_rows:
            self._latest_rows = dict(list(self._latest_rows.items())[-15:])
            self._latest_rows[id(value)] = (value, self._record(value))
        return self._latest_rows[id(value)][1]

    def _record(self, value: Any) -> Any:
        record = {"@": STORED_NAMES[type(value)]}
        record |= {name: self._encode(item) for name, item in _stored_fields(value).items()}
        recurs = isinstance(value, (Call, Conclusion, LocalRows, Reply, Result))
        return self._reference(record) if recurs else record

    def _reference(self, encoded: Any) -> dict[str, str]:
        """Return a reference to the value, and add its definition if it is new."""
        digest = hashlib.sha256(json.dumps(encoded).encode()).hexdigest()[:16]
        if digest not in self._known:
            self._known.add(digest)
            self._definitions.append({"define": digest, "as": encoded})
        return {"@": "defined", "id": digest}


def _stored_fields(value: Any) -> dict[str, Any]:
    """Return a record's fields by their stored names, without those that have their default."""
    if not is_dataclass(value):
        return dict(value._asdict())
    stored: dict[str, Any] = {}
    renamed = RENAMED_FIELDS.get(type(value), {})
    for field in fields(value):
        item = getattr(value, field.name)
        if field.name in PARTS.get(type(value), {}):
            stored |= _stored_fields(item)
        elif item != field.default:
            stored[renamed.get(field.name, field.name)] = item
    return stored


def _with_few_rows(value: Any) -> Any:
    """Keep only the first rows if a query can give them again. Rows from Python all stay."""
    if isinstance(value, Reply) and value.sql and (result := value.result):
        rows = _first_rows(result.rows)
        trimmed = replace(
            result,
            rows=rows,
            seconds=0.0,
            saved=True,
            omitted=result.count - len(rows),
            saved_hash=result.hash() if result.count > len(rows) else "",
        )
        return replace(value, result=trimmed)
    if isinstance(value, Answer) and value.sql:
        is_cut = value.truncated or len(value.rows) > SAVED_ROWS
        return replace(value, rows=_first_rows(value.rows), truncated=is_cut)
    return value


def _first_rows(rows: list[Row]) -> list[Row]:
    def cut(cell: Any) -> Any:
        is_long = isinstance(cell, (str, bytes, list, dict)) and len(cell) > _SAVED_CELL_CHARS
        return shorten(as_text(cell), _SAVED_CELL_CHARS) if is_long else cell

    return [tuple(map(cut, row)) for row in rows[:SAVED_ROWS]]


def decode(encoded: Any, defined: dict[str, Any]) -> Any:
    """Rebuild a value from its JSON form. `defined` maps hashes to values decoded earlier.

    Malformed input raises `KeyError`, `TypeError`, `ValueError` or `ArithmeticError`.
    """
    if isinstance(encoded, list):
        return tuple(decode(item, defined) for item in encoded)
    if not isinstance(encoded, dict):
        return encoded
    kind = encoded["@"]
    if kind == "defined":
        return defined[encoded["id"]]
    if kind in _READERS:
        return _READERS[kind](encoded["is"])
    if kind in ("list", "dict"):
        items = decode(encoded["of"], defined)
        return list(items) if kind == "list" else dict(items)
    stored = {name: decode(item, defined) for name, item in encoded.items() if name != "@"}
    return _from_stored_fields(CLASSES[kind], stored)


def _from_stored_fields(kind: Any, stored: dict[str, Any]) -> Any:
    """Build an instance from its stored fields. This is the inverse of `_stored_fields`."""
    for name, stored_name in RENAMED_FIELDS.get(kind, {}).items():
        if stored_name in stored:
            stored[name] = stored.pop(stored_name)
    for name, part in PARTS.get(kind, {}).items():
        present = [field.name for field in fields(part) if field.name in stored]
        stored[name] = part(**{key: stored.pop(key) for key in present})
    return kind(**stored)
