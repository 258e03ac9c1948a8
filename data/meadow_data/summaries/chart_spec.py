"""A chart as the model, a Python step or the user declares it: its kind, and its columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

CHART_KINDS = (
    *("stacked", "grouped", "heatmap", "bar", "line", "scatter", "histogram"),
    *("waterfall", "funnel", "target"),
)
_OTHER_NAMES = {"cohort": "heatmap", "heat map": "heatmap", "forecast": "line", "column": "bar"}
_KIND = re.compile(rf"(?i)\b({'|'.join([*CHART_KINDS, *_OTHER_NAMES])})")
_PART = re.compile(r"(?i)[;,]?\s*\b(x|y|series|compare|band)\s*[:=]\s*")


@dataclass(frozen=True)
class ChartSpec:
    """Written as `line; x: month; y: actual, forecast; band: low, high`, or as a kind alone."""

    kind: str = ""
    """One of `CHART_KINDS`, "auto" for any, "none" for no chart, or "" if nobody has said."""
    x: str = ""
    y: str = ""
    """One column, or several with commas between."""
    series: str = ""
    """The column whose values each get a line, a colour or a column of cells."""
    compare: str = ""
    """The target of a bar, or the earlier figure of a waterfall."""
    band: str = ""
    """The columns of a line's lower and upper bound."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a declaration. Words that name no kind of chart give an empty one."""
        head, *pieces = _PART.split(text)
        named = _KIND.search(head)
        if named is None:
            return cls(
                head.strip(" .").lower() if head.strip(" .").lower() in ("auto", "none") else ""
            )
        kind = named[1].lower()
        parts = zip(pieces[::2], pieces[1::2], strict=True)
        columns = {name.lower(): value.strip(" ;`") for name, value in parts}
        return cls(_OTHER_NAMES.get(kind, kind), **columns)

    def __str__(self) -> str:
        parts = ((field.name, getattr(self, field.name)) for field in fields(self)[1:])
        return "; ".join([self.kind, *(f"{name}: {value}" for name, value in parts if value)])


def columns_named(text: str, columns: Sequence[str]) -> list[int]:
    """Return the indexes of the columns in a list of names. Raises `KeyError` for another name.

    A name may itself have a comma in it.
    """
    indexes = {name.strip().lower(): index for index, name in reversed([*enumerate(columns)])}
    found = []
    pending = ""
    for piece in text.split(",") if text else ():
        pending = f"{pending},{piece}" if pending else piece
        names = (pending.strip().lower(), pending.strip(" '\"`.").lower())
        if known := [indexes[name] for name in names if name in indexes]:
            found.append(known[0])
            pending = ""
    if pending:
        raise KeyError(pending.strip())
    return found
