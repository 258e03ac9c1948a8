"""Decides which columns of tables and of query results are masked, that is, hidden from models.

Each column gets a *label*: the kind of identifier that it holds (such as "email") if it is
masked, `SHOWN` if the user has chosen to show it, or "" if it is an ordinary column.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from meadow_data.common.display import as_text, is_number
from meadow_data.common.words import word_set
from meadow_data.knowledge.definitions.model import Masking
from meadow_data.knowledge.personal.formats import kind_by_content
from meadow_data.knowledge.personal.names import BIRTH_DATE, SECRET, kind_by_name
from meadow_data.knowledge.personal.scrubber import Scrubber
from meadow_data.knowledge.profile.formats import PLAIN_NUMBER
from meadow_data.knowledge.profile.model import ColumnProfile, TableProfile, Value
from meadow_data.query.federation.rows import LocalRows
from meadow_data.query.results import Result
from meadow_data.sql.lineage import Labels, Lineage
from meadow_data.sql.schema import FORM_COMMENT, SECTION_COMMENT, Schema, Table
from meadow_data.sql.statement import tree_of

PERSONAL = "personal"
"""The kind of a column that the user has masked, or that code has made from masked ones."""
SHOWN = "shown"
"""The label of a column that the user has chosen to show."""

_ROWS_JUDGED = 100
_VALUES_JUDGED = 30
_VALUES_EVER_LISTED = 40
_LEAST_IDENTIFYING_NUMBER = 10_000
_FLAGS = word_set("y n yes no t f true false 0 1")


def kind_of(name: str, values: Sequence[Any], table: str = "") -> str:
    """Return the kind of identifier that a column holds, by its name or its values, or ""."""
    sample = [value for value in values if value not in (None, "")][:_VALUES_JUDGED]
    kind = kind_by_name(name, table)
    if kind and not _are_flags_or_measures(sample, kind):
        return kind
    return kind_by_content([as_text(v).strip() for v in sample if isinstance(v, (str, int))])


def _are_flags_or_measures(values: Sequence[Any], kind: str) -> bool:
    """Return whether all values are yes/no flags or quantities, whatever the column's name.

    A column `mobile` may hold either. In a secret column, a short whole number may still be a PIN.
    """

    def is_flag_or_measure(value: Any) -> bool:
        if isinstance(value, str) and value and PLAIN_NUMBER.fullmatch(value) and value[0] != "+":
            value = float(value)
        if is_number(value) and (kind != SECRET or value % 1):
            return bool(abs(value) < _LEAST_IDENTIFYING_NUMBER or value % 1)
        return bool(word_set(as_text(value).lower()[:8]) <= _FLAGS)

    return bool(values) and all(map(is_flag_or_measure, values))


def masked_kind(labels: Iterable[str]) -> str:
    """Return the alphabetically first label that masks a column, or "" if none of them does."""
    return min(set(labels) - {SHOWN, ""}, default="")


class Masks:
    """Labels columns by the user's choices, their names, their values and their lineage.

    Labelling a table also teaches the scrubber which values to mask and which to allow.
    """

    def __init__(
        self,
        schema: Schema,
        stated: Sequence[Masking],
        scrubber: Scrubber,
        profile_of: Callable[[Table], TableProfile | None],
        local_rows: Callable[[str], LocalRows | None],
    ) -> None:
        self.scrubber = scrubber
        self._schema = schema
        self._profile_of = profile_of
        self._local_rows = local_rows
        self._stated = {
            (table.name, mask.column.lower()): mask.is_masked
            for mask in stated
            if (table := schema.table(mask.table))
        }
        self._labels: dict[str, tuple[TableProfile | None, dict[str, str]]] = {}

    def of_table(self, table: Table, profile: TableProfile | None) -> dict[str, str]:
        """Return the masked columns with their kinds. Without a profile, only names count."""
        labels = self._labels_of(table, profile)
        return {name: label for name, label in labels.items() if label not in ("", SHOWN)}

    def visible(self, profile: TableProfile, withheld: Iterable[str]) -> TableProfile:
        """Return the profile without these columns' values, nor any identifier in the others'."""
        withheld = set(withheld)
        columns = (
            _without_values(column) if column.name in withheld else self._scrubbed(column)
            for column in profile.columns
        )
        return replace(profile, columns=tuple(columns))

    def _scrubbed(self, column: ColumnProfile) -> ColumnProfile:
        def scrub(value: Value) -> Value:
            return self.scrubber.scrub(value) if isinstance(value, str) else value

        if column.kind != "text":
            return column
        first = column.values[:_VALUES_EVER_LISTED]
        rest = column.values[_VALUES_EVER_LISTED:]
        strays = tuple(map(self.scrubber.scrub, column.strays))
        return replace(column, values=(*map(scrub, first), *rest), strays=strays)

    def lineage(self, tree: exp.Expr, dialect: str) -> Lineage:
        """Return the `Lineage` that traces labels from the tables to this query's outputs."""
        return Lineage(tree, dialect, self._labels_of_node, _labels_dropped_by)

    def labels(self, lineage: Lineage | None, result: Result) -> list[str]:
        """Return a label for each column of the result: inherited, or else from its own content."""
        count = len(result.columns)
        traced = lineage.of_outputs(count) if lineage else [Labels()] * count
        labels = []
        for index, (name, inherited) in enumerate(zip(result.columns, traced, strict=True)):
            values = [row[index] for row in result.rows[:_ROWS_JUDGED]]
            if inherited:
                labels.append(masked_kind(inherited) or SHOWN)
            else:
                labels.append(kind_of(name, values))
        return labels

    def _labels_of_node(self, node: exp.Table) -> Mapping[str, str] | None:
        if rows := self._local_rows(node.name.lower()):
            return {name: PERSONAL if name in rows.masked else "" for name in rows.columns}
        table = self._schema.named_by(node)
        return self._labels_of(table, self._profile_of(table)) if table else None

    def _labels_of(self, table: Table, profile: TableProfile | None) -> dict[str, str]:
        """Return each column's label. The result is cached until the profile changes."""
        cached = self._labels.get(table.name)
        if cached is not None and cached[0] is profile:
            return cached[1]
        base = self._schema.base_of(table)
        inherited = self._inherited_from(base, table) if base else self._inherited_by(table)
        labels: dict[str, str] = {}
        for column, inherits in zip(table.columns, inherited, strict=True):
            if column.comment == SECTION_COMMENT:  # Its headings stood in the first column.
                inherits |= Labels(filter(None, [masked_kind([labels[table.columns[0].name]])]))
            if column.name in ("value", "number", "text"):
                inherits |= self._kinds_of_fields(base or table)
            labels[column.name] = self._label(table, column.name, profile, inherits)
        self._labels[table.name] = (profile, labels)
        return labels

    def _kinds_of_fields(self, table: Table) -> Labels:
        """Return the kinds that the labels of a form name, be it the table or one around it."""
        form = self._schema.beside(table, "_form") or table
        comments = (column.comment for column in form.columns[:2])
        listed = "".join(comment.partition(FORM_COMMENT)[2] for comment in comments)
        return Labels(filter(None, map(kind_by_name, listed.split(", "))))

    def _inherited_from(self, base: Table, table: Table) -> list[Labels]:
        """Return the labels that a table beside a file's takes from that one.

        Its last column, such as a raw cell's text, may hold the values of any column that it lacks.
        """
        labels = self._labels_of(base, self._profile_of(base))
        lacking = (label for name, label in labels.items() if table.column(name) is None)
        mixed = Labels(label for label in lacking if label not in ("", SHOWN))
        inherited = [Labels(filter(None, [labels.get(column.name)])) for column in table.columns]
        inherited[-1] |= mixed
        return inherited

    def _inherited_by(self, view: Table) -> list[Labels]:
        """Return, for each column of a stored view, the labels of the columns it is made from."""
        created = tree_of(view.definition, view.dialect) if view.definition else None
        body = created.expression if isinstance(created, exp.Create) else created
        if not isinstance(body, exp.Query):
            return [Labels()] * len(view.columns)

        def labels_of(node: exp.Table) -> Mapping[str, str] | None:
            table = self._schema.named_by(node)
            if table is None:
                return None
            cached = self._labels.get(table.name)
            return cached[1] if cached else self._labels_of(table, None)

        # A view may name itself.
        self._labels.setdefault(view.name, (None, {c.name: "" for c in view.columns}))
        return Lineage(body, view.dialect, labels_of, _labels_dropped_by).of_outputs(
            len(view.columns)
        )

    def _label(
        self, table: Table, name: str, profile: TableProfile | None, inherited: Labels
    ) -> str:
        column = profile.column(name) if profile else None
        values = [v for v in column.values if v not in column.placeholders] if column else []
        is_masked = self._stated.get((table.name, name.lower()))
        if is_masked is False or (is_masked is None and inherited == {SHOWN}):
            self.scrubber.allowed.update(as_text(value).lower() for value in values)
            return SHOWN
        kind = masked_kind(inherited) or kind_of(name, values, table.bare_name)
        if is_masked and not kind:
            kind = PERSONAL
        if kind:
            self.scrubber.masked_names[name.lower()] = kind
            for value in values:
                self.scrubber.learn(as_text(value), kind)
        return kind


def _without_values(column: ColumnProfile) -> ColumnProfile:
    return replace(column, values=(), counts=(), low=None, high=None, strays=())


def _labels_dropped_by(node: exp.Expr) -> Labels:
    """Return the labels that a function's result does not inherit from its arguments.

    Only the birth date label is ever dropped: a year of birth, or an age in years, identifies
    no one.
    """
    if isinstance(node, exp.Year):
        return Labels([BIRTH_DATE])
    if isinstance(node, exp.TimeToStr):
        unit = node.args.get("format")
    elif isinstance(node, exp.Extract):
        unit = node.this
    elif isinstance(node, (exp.DateDiff, exp.TimestampDiff)):
        unit = node.args.get("unit")
    else:
        return Labels()
    is_year = isinstance(unit, exp.Expr) and unit.name.lower() in ("year", "%y")
    return Labels([BIRTH_DATE]) if is_year else Labels()
