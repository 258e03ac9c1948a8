"""Write answers as a workbook to send: a summary, and a sheet with a chart for each answer."""

import re
from collections.abc import Sequence
from datetime import date
from itertools import chain
from pathlib import Path
from typing import Any

import xlsxwriter

from meadow_agents.state.answer import Answer
from meadow_data import Result
from meadow_data.common import Period, as_text, capital, plural
from meadow_data.sql import without_mark
from meadow_data.summaries import NumberFormat, ResultColumn, is_total_label
from meadow_tui.render.document import AnswerDocument, Exhibit
from meadow_tui.render.export.xlsx import DATE_FORMATS, write_cell
from meadow_tui.render.report.native_chart import CHART_DATA, add_chart
from meadow_tui.render.report.sections import Section, words_of
from meadow_tui.render.target import writing

_NAME_CHARS = 31
_WIDEST = 60
_CHART_ROWS = 18
_TEXT_COLUMNS = 8
_LINE_POINTS = 15
_MOST_POINTS = 400


def write_workbook(
    answers: Sequence[tuple[str, Answer]], title: str, source: str, path: Path, overwrite: bool
) -> str:
    """Write the answers to an Excel file, and return what to tell the user."""
    documents = [AnswerDocument.of(answer, heading) for heading, answer in answers]
    with writing(path, overwrite) as draft:
        book = _Book(draft)
        book.summary(title or f"Findings from {source}", source)
        for document in documents:
            book.answer(document)
        try:
            book.close()
        except xlsxwriter.exceptions.XlsxFileError as error:
            raise OSError(str(error)) from None
    return f"Wrote a workbook of {plural(len(book.names), 'sheet')} to {path}."


class _Book:
    def __init__(self, path: Path) -> None:
        self._book = xlsxwriter.Workbook(path)
        self._styles: dict[str, Any] = {}
        self.names: list[str] = []
        self._summary = self._sheet("Summary")
        self._line = 3

    def close(self) -> None:
        self._book.close()

    def _style(self, **properties: object) -> Any:
        key = repr(properties)
        if key not in self._styles:
            self._styles[key] = self._book.add_format({"valign": "top", **properties})
        return self._styles[key]

    def _sheet(self, heading: str) -> Any:
        name = " ".join(re.sub(r"[\[\]:*?/\\'\x00-\x1f]", " ", heading).split()) or "Answer"
        if len(name) > _NAME_CHARS:
            name = name[: _NAME_CHARS + 1].rpartition(" ")[0] or name[:_NAME_CHARS]
        taken = [one.lower() for one in (*self.names, "History", CHART_DATA)]
        if name.lower() in taken:
            name = f"{name[: _NAME_CHARS - 4]} {len(taken)}"
        self.names.append(name)
        sheet = self._book.add_worksheet(name)
        sheet.hide_gridlines(2)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        return sheet

    def summary(self, title: str, source: str) -> None:
        sheet = self._summary
        sheet.set_column(0, 0, 64)  # LibreOffice does not wrap a link.
        sheet.set_column(1, 1, 100)
        write_cell(sheet, 0, 0, title, self._style(bold=True, font_size=16))
        about = f"Source: {source} · {Period.containing(date.today(), 'day').name}"
        write_cell(sheet, 1, 0, about, self._style(font_color="#666666"))

    def answer(self, document: AnswerDocument) -> None:
        section = words_of(document)
        warnings = [f"Warning: {warning}" for warning in section.warnings]
        said = "\n".join(filter(None, [section.text, section.finding, *warnings]))
        wrapped = self._style(text_wrap=True, bottom=4)
        heading = self._style(text_wrap=True, bottom=4, bold=True)
        exhibits = [one for one in document.exhibits if one.result and one.result.columns]
        if exhibits or section.printed:
            sheet = self._sheet(section.heading)
            self._fill(sheet, section, said, exhibits)
            link = self._style(text_wrap=True, bottom=4, bold=True, font_color="#1F5FA8")
            self._summary.write_url(self._line, 0, f"internal:'{sheet.name}'!A1", link, "-")
            heading = link
        write_cell(self._summary, self._line, 0, section.heading, heading)
        write_cell(self._summary, self._line, 1, said, wrapped)
        height = max(_height(said, 100), _height(section.heading, 58))
        self._summary.set_row(self._line, height + 6)
        self._line += 1

    def _fill(self, sheet: Any, section: Section, said: str, exhibits: list[Exhibit]) -> None:
        widths = [14.0] * _TEXT_COLUMNS
        for result in (one.result for one in exhibits if one.result):
            for place, width in enumerate(_widths(result)):
                widths[place : place + 1] = [max([width, *widths[place : place + 1]])]
        for place, width in enumerate(widths):
            sheet.set_column(place, place, width)
        span = int(sum(widths[:_TEXT_COLUMNS]))

        def paragraph(line: int, text: str, **properties: object) -> int:
            style = self._style(text_wrap=True, **properties)
            sheet.merge_range(line, 0, line, _TEXT_COLUMNS - 1, "", style)
            write_cell(sheet, line, 0, text, style)
            sheet.set_row(line, _height(text, span) + (6 if "font_size" in properties else 0))
            return line + 1

        line = paragraph(0, section.heading, bold=True, font_size=14)
        line = paragraph(line, "\n".join(filter(None, [said, section.printed]))) + 1
        for exhibit in exhibits:
            assert exhibit.result is not None
            if exhibit.points and len(exhibits) > 1:
                line = paragraph(line, " ".join(point.text for point in exhibit.points))
            if len(exhibits) == 1:
                sheet.freeze_panes(line + 1, 0)
            end = self._table(sheet, line, exhibit.result)
            chart = exhibit.informative_chart()
            if chart and add_chart(self._book, sheet, chart, exhibit.result, line):
                end = max(end, line + _CHART_ROWS)
            line = end + 1
        # A row of a sheet is only so high.
        listings = [without_mark(code).splitlines() for _, code in section.code]
        code = ["\n".join(one[n : n + 15]) for one in listings for n in range(0, len(one), 15)]
        for heading, items in {**section.lists, "How this was worked out": code}.items():
            if items:
                line = paragraph(line, heading, bold=True)
                for item in items:
                    line = paragraph(line, item, font_color="#444444")
                line += 1

    def _table(self, sheet: Any, top: int, result: Result) -> int:
        """Write the headings and the rows, and return the next free line."""
        for column in ResultColumn.all_of(result):
            side = "right" if column.is_measure else "left"
            style = self._style(bold=True, bottom=1, bg_color="#EEF2F6", align=side)
            write_cell(sheet, top, column.place, _heading(column), style)
            pattern = NumberFormat.of(column).in_a_spreadsheet
            for line, row in enumerate(result.rows, top + 1):
                value = row[column.place]
                is_total = any(map(is_total_label, row[:2]))
                written = DATE_FORMATS.get(type(value), pattern)
                style = self._style(num_format=written, bold=is_total, align=side)
                write_cell(sheet, line, column.place, value, style)
        line = top + 1 + len(result.rows)
        if result.truncated or result.omitted:
            write_cell(sheet, line, 0, "These are only the first rows.", self._style(italic=True))
        return line + 1


def _heading(column: ResultColumn) -> str:
    return capital(column.name.replace("_", " "))


def _widths(result: Result) -> list[float]:
    widths = []
    for column in ResultColumn.all_of(result):
        write = NumberFormat.of(column) if column.is_measure else as_text
        texts = chain([_heading(column)], map(write, column.values[:1_000]))
        widths.append(min(max(map(len, texts)) + 3.0, _WIDEST))
    return widths


def _height(text: str, chars: int) -> float:
    lines = sum(len(line) // chars + 1 for line in text.split("\n"))
    return min(_LINE_POINTS * lines, _MOST_POINTS)
