"""Show a model a sheet whose layout is in doubt, and keep its reply if that is proved."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from meadow_data.common.display import as_text, preview
from meadow_data.files.declared import DeclaredTable, proved
from meadow_data.files.layout.forms import fields_in
from meadow_data.files.layout.header import filled
from meadow_data.files.layout.ranges import column_letters
from meadow_data.files.options import Settled
from meadow_data.files.raw_sheet import RawSheet
from meadow_data.files.types.cells import is_value
from meadow_data.knowledge.personal.masks import PERSONAL, kind_of
from meadow_data.knowledge.personal.names import kind_by_name
from meadow_data.sql.schema import Table
from meadow_data.workspace import Workspace

_LAYOUT_OPTIONS = ("header_row", "table_at", "line_kind", "total_row", "footer_rows", "fill_down")
_MOST_LINES = 400
_MOST_CHARS = 40_000
_LEAST_COLUMNS = 6
_CELL_CHARS = 60


@dataclass(frozen=True)
class SheetReview:
    workspace: Workspace
    table: Table
    raw: RawSheet
    earlier: Sequence[Settled]
    """The saved answers that apply to the sheet now."""

    @classmethod
    def of(cls, workspace: Workspace, table: Table) -> Self | None:
        """Return None if the sheet is long, was shown before, or has the user's own layout."""
        home = workspace.catalog.home(table)
        raw = None if workspace.private else workspace.opened.raw_sheet(home)
        if raw is None or not raw.is_whole or len(raw.filled_lines) > _MOST_LINES:
            return None
        earlier = workspace.opened.settled_on(home)
        by_user = (choice for record in earlier if not record.model for choice in record.choices)
        is_told = any(c.option in _LAYOUT_OPTIONS for c in (*raw.sheet.options.choices, *by_user))
        if is_told or any(record.shown == raw.digest for record in earlier):
            return None
        return cls(workspace, table, raw, earlier)

    def cells(self, masked: bool) -> str:
        """Return the sheet as text, with numbered lines. A wide one loses its last columns."""
        lines = self._masked() if masked else self.raw.filled_lines
        for width in range(self.raw.width, 0, -1):
            text = "\n".join(_grid(lines, width))
            if len(text) <= _MOST_CHARS or width <= _LEAST_COLUMNS:
                break
        return text

    def settled_as(self, tables: Sequence[DeclaredTable], model: str) -> tuple[Settled, ...]:
        """Return all saved answers, with those for this layout. Raises `Disproved`."""
        if len({table.header.columns for table in tables}) == 1:
            # The model may not have been shown the last columns.
            columns = range(tables[0].header.columns.start, self.raw.width)
            tables = [replace(one, header=one.header._replace(columns=columns)) for one in tables]
        return self._with(proved(self.raw, tables), model)

    def settled_as_before(self, model: str) -> tuple[Settled, ...]:
        """Return all saved answers, with a record that the sheet has been shown."""
        first = next(self.raw.tables(self.earlier))
        unchanged = Settled(self.raw.file, tuple(first.header or ()))
        return self._with(self.earlier or [unchanged], model)

    def _with(self, records: Sequence[Settled], model: str) -> tuple[Settled, ...]:
        """The user's own answers about a header, such as its order of dates, are kept."""
        saved = {record.header: record for record in self.workspace.opened.options.settled}
        for record in self.earlier:
            if record.model and record not in records:
                kept = (choice for choice in record.choices if choice.option not in _LAYOUT_OPTIONS)
                saved[record.header] = record._replace(choices=tuple(kept))
        for record in records:
            old = saved.get(record.header, record)
            choices = {(c.option, c.scope): c for c in (*record.choices, *old.choices)}
            saved[record.header] = old._replace(
                choices=tuple(sorted(choices.values())), model=model, shown=self.raw.digest
            )
        return tuple(saved.values())

    def _masked(self) -> dict[int, list[str]]:
        """Mask each cell by its content, by its column's, and by the labels above and before it."""
        masker = self.workspace.knowledge.masker
        hidden = self._masked_values()
        width = self.raw.width
        names_above = [""] * width
        masked = {}
        for line, cells in self.raw.filled_lines.items():
            texts = [*map(str.strip, cells[:width])]
            fields = {value: kind_of(label, [value]) for label, value in fields_in(texts)}
            may_be_a_header = filled(texts) > 1 and not any(map(is_value, texts))
            labels = []
            for column, text in enumerate(texts):
                in_a_field = fields.get(text) or fields.get(text.partition(": ")[2].strip(), "")
                is_a_name = may_be_a_header and bool(kind_by_name(text))
                label = hidden.get(text) or kind_of(names_above[column], [text])
                labels.append(label or ("" if is_a_name else in_a_field))
                if is_a_name:
                    names_above[column] = text
            masked[line] = [*masker.row(tuple(cells[:width]), labels)]
        return masked

    def _masked_values(self) -> dict[str, str]:
        """Return the cells that stand under the name of a column which is masked as it is read."""
        masker = self.workspace.knowledge.masker
        names: set[str] = set()
        values: dict[str, str] = {}
        for table in self.workspace.schema.on_the_sheet_of(self.table):
            sql = f"SELECT * FROM {table.sql_name}"
            result = self.workspace.run(sql, max_rows=_MOST_LINES)
            for name in masker.masked_columns(sql, result):
                names.add(name.lower())
                values |= {
                    as_text(row[result.columns.index(name)]): PERSONAL for row in result.rows
                }
        columns: set[int] = set()
        for cells in self.raw.filled_lines.values():
            texts = [*map(str.strip, cells)]
            values |= {text: PERSONAL for at, text in enumerate(texts) if at in columns}
            named = (at for at, text in enumerate(texts) if _is_part_of_a_name(text, names))
            columns.update(named)
        return values


def _is_part_of_a_name(text: str, names: set[str]) -> bool:
    """A header of several lines gives a name that ends in its last line's text."""
    text = " ".join(text.lower().split())
    return bool(text) and any(name == text or name.endswith(f" {text}") for name in names)


def _grid(lines: dict[int, list[str]], width: int) -> Iterator[str]:
    yield f"line|{'|'.join(map(column_letters, range(width)))}"
    for line, cells in lines.items():
        indent = " " * min(8, len(cells[0]) - len(cells[0].lstrip()))
        texts = (preview(" ".join(cell.split()), _CELL_CHARS) for cell in cells[:width])
        yield f"{line}|{indent}{'|'.join(text.replace('|', '/') for text in texts)}".rstrip("|")
