"""Propose an analysis's parameters, and find what a new value would leave behind."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from sqlglot import exp

from meadow_agents.analyses import dating
from meadow_agents.analyses.dating import MENTION, PERIOD, Dating
from meadow_agents.analyses.pieces import (
    Piece,
    other_code,
    pieces_of,
    spaced,
    subject_of,
    with_sql_changed,
)
from meadow_agents.analyses.templates import TEMPLATE
from meadow_agents.memory.analysis import Analysis, SavedStep, Value
from meadow_data import Workspace
from meadow_data.common import RELATIVE_PERIOD, Period, day_of, read_period
from meadow_data.sql import Edit, apply_edits, unused_name

_FLIPPED = {"gt": "lt", "gte": "lte", "lt": "gt", "lte": "gte"}
_PREFIXES = {"gt": "min_", "gte": "min_", "lt": "max_", "lte": "max_"}
_TESTS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Like, exp.ILike)
_NOT_VALUES = (exp.Round, exp.Group, exp.Ordered, exp.Substring, exp.DataTypeParam)


class _Use(NamedTuple):
    """A literal in a filter or a LIMIT, and the name that its parameter should have."""

    literal: exp.Literal
    name: str


def with_parameters(analysis: Analysis, workspace: Workspace) -> Analysis:
    """Return the analysis with its period and the values of its filters as parameters.

    One that would leave something of its old value behind is withheld, with the reason.
    """
    pieces = [*pieces_of(analysis.steps, workspace)]
    code = other_code(analysis.steps)
    defaults: dict[str, Value] = {}
    withheld: dict[str, str] = {}
    edits: dict[str, list[Edit]] = {piece.sql: [] for piece in pieces}
    dated = dating.dating_of(pieces, _database_tables(workspace))
    if dated and (unexplained := [*dated.unexplained, *MENTION.findall(code)]):
        withheld[PERIOD] = f"{unexplained[0]} may or may not move with it"
    elif dated:
        defaults[PERIOD] = _words_for(dated.period, analysis.about)
        edits |= {sql: [*own] for sql, own in dated.edits.items()}
    elif text := dating.names_a_time(pieces) or next(iter(MENTION.findall(code)), ""):
        withheld[PERIOD] = f"{text} does not say which period is meant"
    seen = set()
    for piece in pieces:
        for literal, wanted in _uses(piece, dated):
            if (key := (literal.name, literal.is_string)) in seen:
                continue
            seen.add(key)
            name = unused_name(wanted, [*defaults, *withheld])
            if leftover := _leftover(literal, pieces, code):
                withheld[name] = f"{literal.name} also stands in {leftover}"
                continue
            defaults[name] = _value(literal)
            for other, same in _places(literal, pieces):
                edit = Edit(same.meta["start"], same.meta["end"] + 1, f":{name}")
                edits[other.sql] += [edit] if edit not in edits[other.sql] else []

    def in_words(words: str) -> str:
        if dated and PERIOD in defaults:
            words = dating.templated_words(words, dated.period)
            if RELATIVE_PERIOD.fullmatch(relative := str(defaults[PERIOD])):
                words = re.sub(relative, f"{{{PERIOD}:name}}", words, flags=re.IGNORECASE)
        for name, value in defaults.items():
            if name != PERIOD and str(value).strip("%"):
                words = _as_a_word(str(value), ":{").sub(f"{{{name}}}", words)
        return words

    def rewritten(step: SavedStep) -> SavedStep:
        step = with_sql_changed(step, lambda sql: apply_edits(sql, edits.get(sql, [])))
        assumptions = map(in_words, step.assumptions)
        return replace(
            step,
            question=in_words(step.question),
            chart=dating.templated_words(step.chart, dated.period)
            if dated and PERIOD in defaults
            else step.chart,
            # A figure in an assumption is one of the old rows.
            assumptions=tuple(one for one in assumptions if not _has_a_figure(one)),
        )

    return replace(
        analysis,
        title=in_words(analysis.title),
        steps=tuple(map(rewritten, analysis.steps)),
        parameters=tuple(defaults.items()),
        withheld=tuple(withheld.items()),
    )


def _has_a_figure(words: str) -> bool:
    return bool(re.search(r"\d\d|\d[.,%]", TEMPLATE.sub("", words)))


def left_behind(analysis: Analysis, name: str, saved: Value | Period, workspace: Workspace) -> str:
    """Return something in the code that belongs to the parameter's saved value, or ""."""
    steps = [step.with_code(lambda code: TEMPLATE.sub("_", code)) for step in analysis.steps]
    pieces = [*pieces_of(steps, workspace)]
    if isinstance(saved, Period):
        found = dating.dating_for(saved, pieces, _database_tables(workspace))
        texts = found.moving
        if RELATIVE_PERIOD.fullmatch(str(dict(analysis.parameters)[name])):
            # It is not known which period it was saved for, so any month's name may be that.
            texts = [one for one in (*texts, *found.unexplained) if one[0].isalpha()]
    else:
        texts = [str(saved)] * any(
            same.is_string or (_column_of(same) in name and _column_of(same))
            for _, same in _places(exp.convert(saved), pieces)
        )
    return next((text for text in texts if text not in analysis.fixed), "")


def _database_tables(workspace: Workspace) -> set[str]:
    """A file's table is found again by its header, whatever its name."""
    return {table.bare_name.lower() for table in workspace.schema.tables if not table.origin}


def _words_for(period: Period, questions: str) -> str:
    """Return words such as "last month" if a question named the period so, or else the period."""
    phrases = (match[0].lower() for match in RELATIVE_PERIOD.finditer(questions))
    return next((one for one in phrases if read_period(one, date.today()) == period), str(period))


def _value(literal: exp.Literal) -> Value:
    if literal.is_string:
        return literal.name
    return int(literal.name) if literal.is_int else float(literal.name)


def _as_a_word(text: str, not_after: str = "") -> re.Pattern[str]:
    before = rf"(?<![^\W_])(?<![{re.escape(not_after)}%+-])" if not_after else r"(?<![^\W_])"
    return re.compile(rf"{before}{re.escape(text.strip('%'))}(?![^\W_]|[.,]\d)", re.IGNORECASE)


def _places(literal: exp.Expr, pieces: Sequence[Piece]) -> Iterator[tuple[Piece, exp.Literal]]:
    """Yield each literal with the same value, unless it only says how to round or to sort."""
    for piece in pieces:
        for other in piece.tree.find_all(exp.Literal) if piece.tree else ():
            is_same = other.is_string == literal.is_string and (
                other.name == literal.name
                if other.is_string
                else literal.is_number and other.to_py() == literal.to_py()
            )
            if is_same and "start" in other.meta and not isinstance(other.parent, _NOT_VALUES):
                yield piece, other


def _column_of(literal: exp.Expr) -> str:
    subject = subject_of(literal)
    column = subject.find(exp.Column) if subject else None
    return re.sub(r"[^a-z0-9]+", "_", column.name.lower() if column else "").strip("_")


def _leftover(literal: exp.Literal, pieces: Sequence[Piece], code: str) -> str:
    """Return where else the value stands, if a parameter could not take its place there."""
    word = _as_a_word(literal.name)
    if word.search(code):
        return "the Python"
    for _, same in _places(literal, pieces):
        # One branch of a lookup, or one of a list, says what that very value means.
        case = same.find_ancestor(exp.Case, exp.Filter, exp.If, exp.Select)
        case = case.parent if case and isinstance(case.parent, exp.Case) else case
        is_a_lookup = isinstance(case, (exp.Case, exp.Filter, exp.If)) and (
            same.is_string or len(case.args.get("ifs", ())) > 1
        )
        is_listed = isinstance(same.parent, (exp.In, exp.Tuple)) and same.parent.expressions[1:]
        if is_a_lookup or is_listed:
            return "a CASE or a list"
    for _, same in () if literal.is_string else _places(literal, pieces):
        is_limit = isinstance(same.parent, exp.Limit), isinstance(literal.parent, exp.Limit)
        if same is not literal and (
            is_limit[0] != is_limit[1] or _column_of(same) != _column_of(literal)
        ):
            return same.parent.sql() if same.parent else "another place"
    for piece in pieces:
        if piece.tree is None and word.search(piece.sql):
            return "a query that cannot be read"
        for node in piece.tree.find_all(exp.Literal, exp.Alias) if piece.tree else ():
            text = node.alias or (node.name if node.is_string else "")
            is_itself = text == literal.name and isinstance(node, exp.Literal) and literal.is_string
            if (
                (word.search(text) or word.search(spaced(text)))
                and not is_itself
                and not MENTION.match(text)
            ):
                return text
    return ""


def _uses(piece: Piece, dated: Dating | None) -> list[_Use]:
    """Return the literals in WHERE, HAVING and the outer LIMIT that are no part of the period.

    A test inside CASE or a join says what a column means, so it proposes no parameter.
    """
    uses = []
    edits = dated.edits.get(piece.sql, []) if dated else []
    for literal in piece.tree.find_all(exp.Literal) if piece.tree else ():
        operand = literal.parent if isinstance(literal.parent, (exp.Cast, exp.Date)) else literal
        test = operand.parent
        clause = literal.find_ancestor(exp.Where, exp.Having, exp.Select, exp.Case)
        if "start" not in literal.meta or test is None:
            continue
        is_dated = any(literal.meta["start"] <= one.start <= literal.meta["end"] for one in edits)
        is_no_day = re.fullmatch(r"\d{4}-\d\d-\d\d", literal.name) and not day_of(literal.name)
        if is_dated or is_no_day or (dated and literal.name[:10] in dated.unexplained):
            continue
        if isinstance(test, exp.Limit) and test.parent is piece.tree:
            uses.append(_Use(literal, "limit"))
        if not isinstance(clause, (exp.Where, exp.Having)) or literal.name in ("0", "1", ""):
            continue
        if isinstance(test, exp.Between) and operand is not test.this:
            kind = "gte" if operand.arg_key == "low" else "lte"
        elif isinstance(test, _TESTS):
            kind = _FLIPPED.get(test.key, test.key) if operand is test.this else test.key
        elif isinstance(test, exp.In) and test.expressions == [operand]:
            kind = "eq"
        else:
            continue
        word = _column_of(literal)
        uses.append(
            _Use(literal, _PREFIXES.get(kind, "") + (word if word[:1].isalpha() else "value"))
        )
    return sorted(uses, key=lambda use: use.literal.meta["start"])
