"""XLSX: each sheet's cells as text, by their values and not by how they are shown."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import IO, Any

from openpyxl import load_workbook
from openpyxl.utils.cell import range_boundaries

from meadow_data import limits
from meadow_data.files.options import ReadOptions
from meadow_data.files.sheet import FormatTraits, Line, Sheet, Unreadable
from meadow_data.files.types.cells import is_value
from meadow_data.support.display import plural

_CHUNK_BYTES = 2**22
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_NEVER_WORKED_OUT = re.compile(
    rb"<c (?![^>]*t=\"str\")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>"
)
_HIDDEN_ROW = re.compile(rb'<row [^>]*hidden="(?:1|true)"')

warnings.filterwarnings("ignore", module="openpyxl")


def read_workbook(path: Path, options: ReadOptions) -> Iterator[Sheet]:
    with path.open("rb") as file:  # Given a path, openpyxl would judge it by its name.
        with _explaining_damage():
            _check_size_limits(file)
            book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            for page in book.worksheets:
                sheet = Sheet(
                    page.title, options.within([page.title]), FormatTraits("row", is_typed=True)
                )
                if page.sheet_state != "visible":
                    sheet.note("This sheet is hidden in the workbook.")
                sheet.lines = _lines(page, sheet)
                yield sheet


def _check_size_limits(file: IO[bytes]) -> None:
    with zipfile.ZipFile(file) as archive:
        unpacked = sum(part.file_size for part in archive.infolist())
    if unpacked > limits.UNPACKED_WORKBOOK_BYTES:
        raise Unreadable(
            f"would unpack to over the limit of {limits.UNPACKED_WORKBOOK_BYTES // 10**9} GB. "
            "Save the sheets that you need as CSV"
        )


@contextmanager
def _explaining_damage() -> Iterator[None]:
    try:
        yield
    except Unreadable:
        raise
    except Exception as error:
        cause = "not a zip archive" if isinstance(error, zipfile.BadZipFile) else str(error)[:80]
        raise Unreadable(f"is damaged, or not an XLSX workbook ({cause}). Save it again") from None


def _lines(page: Any, sheet: Sheet) -> Iterator[Line]:
    with _explaining_damage():
        with page._get_source() as source:
            merged = _survey(source, sheet)
        page.reset_dimensions()  # Some programs write a wrong size, which would cut the sheet.
        for number, row in enumerate(page.iter_rows(), 1):
            cells = [_as_text(cell) for cell in row]
            if number < 100:
                texts = (
                    p for p, c in enumerate(row) if isinstance(c.value, str) and is_value(c.value)
                )
                sheet.quoted.update(texts)
            sheet.fractional.update(
                p for p, c in enumerate(row) if type(c.value) is float and c.value % 1
            )
            _fill_down(number, cells, merged)
            yield number, cells + [""] * (len(sheet.header or ()) - len(cells))


def _survey(source: IO[bytes], sheet: Sheet) -> dict[int, list[tuple[int, int, str | None]]]:
    """What openpyxl does not tell of a sheet that it streams. Returns the cells merged downward."""
    merged: dict[int, list[tuple[int, int, str | None]]] = {}
    formulas, hidden, rest = 0, 0, b""
    while chunk := source.read(_CHUNK_BYTES):
        text, _, rest = (
            (rest + chunk).rpartition(b"</row>")
            if len(chunk) == _CHUNK_BYTES
            else (rest + chunk, b"", b"")
        )
        formulas += len(_NEVER_WORKED_OUT.findall(text))
        hidden += len(_HIDDEN_ROW.findall(text))
        for found in _MERGED.findall(text):
            column, top, _, bottom = (end or 0 for end in range_boundaries(found.decode()))
            if bottom > top:
                merged.setdefault(top, []).append((column - 1, bottom, None))
    if formulas:
        sheet.note(
            f"It has {plural(formulas, 'formula')} with no saved result, read as NULL. Open the "
            "workbook in a spreadsheet program and save it.",
            is_doubt=True,
        )
    if hidden:
        sheet.note(f"It has {plural(hidden, 'hidden row')}, read like any other.")
    if merged:
        sheet.note("A label in cells that are merged down several rows is repeated in each.")
    return merged


def _fill_down(
    number: int, cells: list[str], merged: dict[int, list[tuple[int, int, str | None]]]
) -> None:
    """An amount is not repeated, since it would then be added up several times."""
    for place, bottom, label in merged.pop(number, ()):
        cells += [""] * (place + 1 - len(cells))
        if label is None and (place == 0 or not re.fullmatch(r"-?[\d.]+", cells[place])):
            label = cells[place]
        if label is not None:
            cells[place] = label
            if number < bottom:
                merged.setdefault(number + 1, []).append((place, bottom, label))


def _as_text(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() | float():
            # A spreadsheet shows 15 digits, and the rest is noise.
            text = str(int(value)) if value == int(value) and abs(value) < 1e18 else f"{value:.15g}"
            shown = cell.number_format or ""
            return (
                text.zfill(len(shown)) if re.fullmatch("00+", shown) and text.isdecimal() else text
            )
        case datetime():
            return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
        case date() | time():
            return value.isoformat()
        case timedelta():
            minutes, seconds = divmod(round(value.total_seconds()), 60)
            return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(value)
