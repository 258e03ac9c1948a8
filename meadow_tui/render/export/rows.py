"""Stream every row of a result to a file, in the format that the file's extension names."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from meadow_data import Workspace
from meadow_data.common import as_text, is_number, plural
from meadow_data.files import recording_export
from meadow_tui.render import formats
from meadow_tui.render.target import writing

ENDINGS = (".csv", ".json", ".jsonl", ".parquet", ".xlsx")

_ROWS_BETWEEN_COUNTS = 10_000
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?")


class _NotInBulk(Exception):
    """Raised so that the empty draft is thrown away."""


@dataclass(frozen=True)
class Export:
    """A file to export rows to, with the options for writing it."""

    path: Path
    overwrite: bool = False
    for_spreadsheet: bool = False
    """For CSV: add a BOM, by which Excel knows UTF-8."""
    is_unaltered: bool = False
    """For CSV: leave text that a spreadsheet would read as a formula as it is."""
    source: str = ""
    """The source of the workspace that the rows come from."""

    @contextmanager
    def _writing(self) -> Iterator[Path]:
        with recording_export(self.path, self.source), writing(self.path, self.overwrite) as draft:
            yield draft

    def write_query(
        self, workspace: Workspace, sql: str, on_count: Callable[[int], None] = lambda _: None
    ) -> str:
        """Run the query again, write all its rows, and return what to tell the user."""
        ending = self.path.suffix.lower()
        if ending in (".csv", ".parquet"):
            from meadow_tui.render.export.bulk import write_in_bulk

            with suppress(_NotInBulk), self._writing() as draft:
                write = partial(
                    write_in_bulk, draft, ending, self.for_spreadsheet, self.is_unaltered
                )
                count = workspace.queries.to_arrow(sql, write)
                if count is None:
                    raise _NotInBulk
                return f"Wrote {plural(count, 'row')} to {self.path}."
        with workspace.stream(sql) as rows:
            return self.write(rows.columns, rows, on_count)

    def write(
        self,
        columns: Sequence[str],
        rows: formats.Rows,
        on_count: Callable[[int], None] = lambda _: None,
    ) -> str:
        """Write the rows, and return what to tell the user.

        `on_count` is called now and then with the number of rows so far.
        """
        count = 0
        remarks: list[str] = []
        ending = self.path.suffix.lower()

        def counted() -> Iterator[Sequence[Any]]:
            nonlocal count
            for count, row in enumerate(rows, 1):
                if count % _ROWS_BETWEEN_COUNTS == 0:
                    on_count(count)
                yield row

        with self._writing() as draft:
            if ending == ".xlsx":
                from meadow_tui.render.export.xlsx import write_xlsx

                remarks = write_xlsx(draft, columns, counted())
            elif ending == ".parquet":
                from meadow_tui.render.export.parquet import write_parquet

                remarks = write_parquet(draft, columns, counted())
            else:
                encoding = "utf-8-sig" if self.for_spreadsheet and ending == ".csv" else "utf-8"
                with draft.open(
                    "w", encoding=encoding, errors="backslashreplace", newline=""
                ) as file:
                    file.writelines(f"{line}\n" for line in self._lines(ending, columns, counted()))
        return " ".join([f"Wrote {plural(count, 'row')} to {self.path}.", *remarks])

    def _lines(self, ending: str, columns: Sequence[str], rows: formats.Rows) -> Iterable[str]:
        if ending == ".csv" and not self.is_unaltered:
            escaped = (list(map(_escape_formula, row)) for row in rows)
            return formats.csv_lines(list(map(_escape_formula, columns)), escaped)
        if ending == ".csv":
            return formats.csv_lines(columns, rows)
        objects = formats.jsonl_lines(columns, rows)
        return objects if ending == ".jsonl" else _json_array(objects)


def _escape_formula(value: Any) -> Any:
    if value is None or is_number(value):
        return value
    text = as_text(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _json_array(objects: Iterator[str]) -> Iterator[str]:
    yield "["
    previous = next(objects, None)
    if previous is not None:
        for following in objects:
            yield f"  {previous},"
            previous = following
        yield f"  {previous}"
    yield "]"
