"""The part of a date that an expression takes, however the dialect writes it."""

from typing import NamedTuple

from sqlglot import exp

_FORMATS = {"%Y": "year", "%Y-%m": "month", "%Y%m": "month", "%m": "month of any year"}
_PARTS = {"year": "year", "month": "month of any year", "quarter": "quarter of any year"}
_WRAPPERS = (exp.Cast, exp.Paren, exp.TsOrDsToTimestamp, exp.TsOrDsToDate, exp.Date)


class Period(NamedTuple):
    unit: str
    """It is "year", "quarter" or "month", perhaps followed by " of any year"."""
    moment: exp.Expr


def period_of(node: exp.Expr) -> Period | None:
    node = _bare(node.unalias())
    if isinstance(node, exp.DPipe) and node.right.is_string:
        node = _bare(node.left)  # Such as a month with '-01' put after it.
    unit, moment = None, node.this
    if isinstance(node, exp.TimeToStr):
        unit = _FORMATS.get(node.text("format"))
    elif isinstance(node, (exp.Year, exp.Month, exp.Quarter)):
        unit = _PARTS[node.key]
    elif isinstance(node, exp.Extract):
        unit, moment = _PARTS.get(node.name.lower()), node.expression
    elif isinstance(node, (exp.DateTrunc, exp.TimestampTrunc)):
        unit = next((part for part in _PARTS if part == node.text("unit").lower()), None)
    elif isinstance(node, exp.Substring) and node.text("start") == "1":
        unit = {"4": "year", "7": "month"}.get(node.text("length"))
    return Period(unit, _bare(moment)) if unit else None


def _bare(node: exp.Expr) -> exp.Expr:
    while isinstance(node, _WRAPPERS):
        node = node.this
    return node
