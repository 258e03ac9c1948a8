"""Split a sheet into tables, each without its titles, footnotes and empty rows."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from meadow_data.common.display import plural, sensitive, shorten
from meadow_data.files.layout import stacked
from meadow_data.files.layout.applying import Batch, laid_out
from meadow_data.files.layout.footnotes import Footnotes
from meadow_data.files.layout.forms import MOST_FORM_LINES, as_a_form, fields_in
from meadow_data.files.layout.header import FirstRows, Header, header_on, names_and_comments
from meadow_data.files.layout.placed import Region, placed_regions
from meadow_data.files.layout.side_by_side import side_by_side
from meadow_data.files.layout.stated import StatedKinds
from meadow_data.files.runs import CleanChunk, Line, RowQueue
from meadow_data.files.settled import fits, settled_for, with_settled_types
from meadow_data.files.sheet import Sheet, Unreadable
from meadow_data.sql.schema import FORM_COMMENT, LineKind, MarkedLine

_HEAD_ROWS = 200
_TAIL_ROWS = 1_000
_TAIL_OF_A_CHUNK = 20
_MOST_TABLES = 200
_MOST_FALSE_STARTS = 200
_HEADER_ADVICE = "--header-row names the header's line or lines, as 3 or 3-4, or 0 for none."


def tables_in(sheet: Sheet, like: "TableReader | None" = None) -> Iterator["TableReader"]:
    """Yield a `TableReader` for each table in the sheet. Read each to its end before the next.

    `like` is the layout of another file with the same columns, whose header may be reused.
    """
    queue = RowQueue(sheet.lines)
    may_be_split = sheet.header is None and not sheet.options.get("header_row")
    region, *regions = _regions(queue, sheet, like) if may_be_split else [Region(queue)]
    file_remarks = [*sheet.remarks]
    reader = TableReader(sheet, region, like)
    yield reader
    for number in range(2, _MOST_TABLES + 2):
        if not (reader.is_followed or regions):
            return
        region = Region(region.queue) if reader.is_followed else regions.pop(0)
        options = sheet.options.without("footer_rows")
        further = replace(
            sheet,
            options=options,
            remarks=[*file_remarks],
            header=None,
            comments={},
            marked=[],
            added_columns={},
            fields=[],
            doubted_lines=set(),
        )
        reader = TableReader(further, region, number=number)
        yield reader
    raise Unreadable(f"seems to hold over {_MOST_TABLES} tables. --header-row reads it as one")


def _regions(queue: RowQueue, sheet: Sheet, like: "TableReader | None") -> list[Region]:
    """Return the parts of the sheet that are read apart. Each may still hold stacked tables."""
    if placed := placed_regions(queue, sheet):
        return placed
    if like:
        return [Region(queue)]
    if form := as_a_form(queue.peek(MOST_FORM_LINES + 1)):
        sheet.header = ["label", "value"]
        sheet.comments[1] = FORM_COMMENT + ", ".join(cells[0] for _, cells in form)
        sheet.note("form", "It is a form, so each label and its value are a row.")
        return [Region(RowQueue(iter(form)))]
    return [Region(part) for part in side_by_side(queue, sheet) or [queue]]


class TableReader:
    """The next table of a sheet. Creating it sets the sheet's header; `batches` yields its rows."""

    def __init__(
        self, sheet: Sheet, region: Region, like: "TableReader | None" = None, number: int = 1
    ) -> None:
        self.sheet = sheet
        self.number = number
        self.is_followed = False
        """Whether another table was found below this one."""
        self.typed: list[int] = []
        """The indexes of the columns of numbers and dates."""
        self._queue = queue = region.queue
        self._title = ""
        self._empty_rows = 0
        self._repeated_header_lines: list[int] = []
        self._short_lines: list[int] = []
        self._header_cells: list[str] = []
        self.has_plain_header = False
        """Whether the header is the first row and nothing else."""
        self._is_a_grid = sheet.header is None
        self._searches_left = 0 if sheet.options.get("header_row") else _MOST_FALSE_STARTS
        if like and like.has_plain_header and [(1, like._header_cells)] == queue.peek(1):
            queue.take()
            sheet.header = like.sheet.header
            sheet.marked.append(MarkedLine(1, LineKind.HEADER))
            self.typed = like.typed
            self._header_cells = like._header_cells
        elif self._is_a_grid:
            self._read_header(region.header_row)

    @property
    def has_rows(self) -> bool:
        """Return whether any of the next rows has a cell that is not empty."""
        return any(any(cells) for _, cells in self._queue.peek(_HEAD_ROWS))

    def _read_header(self, placed: str | None) -> None:
        sheet = self.sheet
        chosen = placed or sheet.options.get("header_row") or self._settled_header_row()
        if chosen and not placed:
            self._searches_left = 0
        first, _, last = (chosen or "0").partition("-")
        head = self._queue.peek(_HEAD_ROWS + int(last or first))
        rows = [_trimmed(cells) for _, cells in head]
        if not any(map(any, rows)):
            sheet.header = []
            return
        if chosen is None:
            first_rows = FirstRows(rows[: stacked.end_of_first_table(rows, self.number == 1)])
            header = first_rows.header(sheet.options.is_private)
        else:
            first_rows = FirstRows(rows)
            header = header_on(int(first), int(last or first), head)
        start = header.start
        end = header.end
        has_header = end > start
        self.typed = first_rows.typed
        sheet.header, sheet.comments = names_and_comments(header, rows)
        self._header_cells = []
        if has_header:
            last_with_names = header.name_rows[-1] if header.name_rows else end - 1
            self._header_cells = head[last_with_names][1]
        self.has_plain_header = header == Header(0, 1)
        self._title = stacked.title_of(rows[:start])
        for _ in range(end):
            self._queue.take()
        lines = sorted({head[index][0] for index in (start, end - 1)}) if has_header else [0]
        guess = f"header_row {'-'.join(map(str, lines))}"
        titles = [index for index in range(start) if any(rows[index])]
        sheet.marked += (MarkedLine(head[index][0], LineKind.TITLE) for index in titles)
        sheet.marked += (MarkedLine(line, LineKind.HEADER) for line, _ in head[start:end])
        sheet.fields += (field for index in titles for field in fields_in(rows[index]))
        if titles:
            title = " ".join(filter(None, rows[titles[0]]))
            title_lines = [head[index][0] for index in titles]
            may_be_data = (
                chosen is None and sum(first_rows.is_like_data(rows[index]) for index in titles) > 1
            )
            sheet.note(
                "titles",
                f"Left out as titles: {sheet.describe_lines(title_lines)}, beginning "
                f"{sensitive(shorten(title, 50))}. {_HEADER_ADVICE}",
                is_doubt=may_be_data,
                guess=guess,
                data=[*title_lines, title],
            )
        if chosen is None and (end - start != 1 or header.is_in_doubt):
            numbers = sheet.describe_lines([number for number, _ in head[start:end]])
            message = f"Its header is {numbers}" if has_header else "It seems to have no header"
            if header.is_in_doubt:
                message += ", but its names cannot be told from its data"
            last_row = rows[end - 1] if len(header.name_rows) > 1 else []
            # Such as `Adams,pending,pending`.
            may_be_data = any(last_row[:1]) and len(set(last_row[1:])) == 1 and bool(rows[start][0])
            sheet.note(
                "header",
                f"{message}. {_HEADER_ADVICE}",
                is_doubt=may_be_data or header.is_in_doubt,
                guess=guess,
                data=[guess, *(sheet.header or ())],
            )

    def _settled_header_row(self) -> str | None:
        """Return the header row that the user saved, if the saved header really is on that line."""
        if self.number != 1:
            return None
        for settled in reversed(self.sheet.options.settled):
            if lines := settled.value_of("header_row"):
                first, _, last = lines.partition("-")
                head = self._queue.peek(_HEAD_ROWS + int(last or first))
                with suppress(Unreadable):
                    header = header_on(int(first), int(last or first), head)
                    names, _ = names_and_comments(header, [_trimmed(cells) for _, cells in head])
                    if fits(settled, names, self.sheet):
                        return lines
        return None

    def batches(self, in_depth: bool = True) -> Iterator[Batch]:
        """Yield the table's rows of data and its totals, with its layout applied."""
        self.sheet.options = with_settled_types(self.sheet).options
        settled = settled_for(self.sheet)
        if settled and settled.model and settled.choices:
            self.sheet.note(
                "read_by_a_model",
                f"Its layout was proposed by {settled.model}, and checked against its figures.",
            )
        return laid_out(self._body(), self.sheet, self._is_a_grid, in_depth)

    def _body(self) -> Iterator[Batch]:
        """Yield the lines between the header and the footnotes, as lists or as clean chunks.

        The last rows are held back until the end, since they may be footnotes.
        """
        held: list[Line] = []
        chunk: CleanChunk | None = None
        previous = self._header_cells
        while not self.is_followed:
            piece = self._queue.take()
            follows_empty_row = bool(previous) and not any(previous)
            if (
                isinstance(piece, CleanChunk)
                and not follows_empty_row
                and self._holds_only_data(piece)
            ):
                yield chunk or self._data_rows(held)
                chunk = piece
                held = []
                continue
            if chunk:
                body, tail = chunk.split(-_TAIL_OF_A_CHUNK)
                yield body
                chunk = None
                held = list(tail.lines())
                previous = held[-1][1]
            if piece is None:
                break
            if isinstance(piece, CleanChunk):
                self._queue.push_back(list(piece.lines()))
            elif self._begins_another(piece, previous):
                self.is_followed = True
            elif self._is_a_grid and held and not any(piece[1]) and not any(held[-1][1]):
                # Spreadsheets save thousands of empty rows after the footnotes.
                if len(piece[1]) > 1:
                    self._empty_rows += 1
            else:
                held.append(piece)
                previous = piece[1] or [""]
            if len(held) > 2 * _TAIL_ROWS:
                yield self._data_rows(held[:_TAIL_ROWS])
                del held[:_TAIL_ROWS]
        yield self._data_rows(self._without_footnotes(held))
        self._note_irregular_rows()

    def _holds_only_data(self, chunk: CleanChunk) -> bool:
        """Return whether the chunk has the table's width, and no empty row, title or header."""
        separator = chunk.delimiter.encode()
        text = chunk.text.replace(b'"', b"") if b'"' in chunk.text else chunk.text
        sparse = separator * (chunk.width - 1) + b"\n"
        header = chunk.delimiter.join(self._header_cells).replace('"', "").encode(errors="replace")
        second_name = self._header_cells[1] if self._header_cells[2:] else ""
        marker = (
            separator + second_name.encode(errors="replace") + separator if second_name else b""
        )
        footer_rows = int(self.sheet.options.get("footer_rows") or 0)
        return (
            chunk.width == len(self.sheet.header or ())
            and chunk.rows > 2 * _TAIL_OF_A_CHUNK > 2 * footer_rows
            and not text.startswith(sparse)
            and (sparse if chunk.width > 1 else b"\n\n") not in text
            and not (marker and marker in text)
            and not (header and header + b"\n" in text)
        )

    def _begins_another(self, line: Line, previous: list[str]) -> bool:
        """Return whether a new table begins at this line. If so, put the line back and note it."""
        cells = line[1]
        if not (self._is_a_grid and self._searches_left and self._header_cells and any(cells)):
            return False
        if not stacked.is_a_break(cells, previous, self._header_cells):
            return False
        above = stacked.PreviousTable(self._header_cells, self.typed, self._title)

        def rows(count: int) -> list[list[str]]:
            return [_trimmed(cells) for _, cells in [line, *self._queue.peek(count - 1)]]

        if not stacked.is_marked_header(rows(2), above.names):
            if not stacked.may_begin_table(rows(stacked.ROWS_GLANCED_AT), above):
                return False
            self._searches_left -= 1
            if not stacked.begins_table(rows(stacked.ROWS_EXAMINED), above, not any(previous)):
                return False
        self._queue.push_back([line])
        self.sheet.note(
            "another_table",
            f"Another table begins on {self.sheet.describe_lines([line[0]])}, and is read by "
            "itself. With --header-row, all rows are read as one.",
        )
        return True

    def _data_rows(self, lines: list[Line]) -> list[Line]:
        """Return the lines without empty rows and repeats of the header, and count those."""
        if not self._is_a_grid:
            return lines
        header = self._header_cells
        width = len(header)
        kept = []
        for line in lines:
            cells = line[1]
            has_first_cell = cells and cells[0].strip("\x1a\0 \t")  # A quick test for most rows.
            if not has_first_cell and not any(_trimmed(cells)):
                self._empty_rows += 1
            elif cells == header and (width > 1 or self.typed):
                self._repeated_header_lines.append(line[0])
            else:
                kept.append(line)
                if len(cells) < width and any(header[len(cells) :]):
                    self._short_lines.append(line[0])
        return kept

    def _without_footnotes(self, tail: list[Line]) -> list[Line]:
        if not self._is_a_grid:
            return tail
        rows = [_trimmed(cells) for _, cells in tail]
        filled_indexes = [index for index, cells in enumerate(rows) if any(cells)]
        chosen = self.sheet.options.get("footer_rows")
        footnotes = Footnotes(self._header_cells, self.typed)
        kinds = StatedKinds(self.sheet.options)

        def stated(index: int) -> str | None:
            return kinds.of(*tail[index])

        if chosen is None:
            notes = footnotes.among(rows, filled_indexes)
            rows_kept = (index for index in notes if stated(index) not in (None, "note"))
            last_row = max(rows_kept, default=-1)
            notes = [index for index in notes if index > last_row]
        else:
            notes = filled_indexes[max(0, len(filled_indexes) - int(chosen)) :]
        if notes:
            words = sensitive(shorten(" ".join(filter(None, rows[notes[0]])), 50))
            note_lines = [tail[index][0] for index in notes]
            self.sheet.marked += (MarkedLine(line, LineKind.NOTE) for line in note_lines)
            self.sheet.fields += (field for index in notes for field in fields_in(rows[index]))
            may_be_data = chosen is None and any(
                footnotes.has_amounts(rows[index]) and not stated(index) for index in notes
            )
            self.sheet.doubted_lines.update(note_lines if may_be_data else ())
            self.sheet.note(
                "footnotes",
                f"Left out as footnotes: {self.sheet.describe_lines(note_lines)}, "
                f"beginning {words}. --footer-rows 0 keeps them, and {len(notes)} confirms it.",
                is_doubt=may_be_data,
                data=[*note_lines, words],
            )
        end = max(
            (index + 1 for index in filled_indexes if not notes or index < notes[0]), default=0
        )
        if not notes:  # A bare line break at the end is not counted as an empty row.
            self._empty_rows += sum(len(cells) > 1 for cells in rows[end:])
        return tail[:end]

    def _note_irregular_rows(self) -> None:
        sheet = self.sheet
        if self._empty_rows:
            sheet.note("empty_rows", f"Left out: {plural(self._empty_rows, 'empty row')}.")
        if self._repeated_header_lines:
            where = sheet.describe_lines(self._repeated_header_lines)
            sheet.note("repeated_header", f"Left out: the header again on {where}.")
        if self._short_lines and not sheet.traits.is_typed:
            where = sheet.describe_lines(self._short_lines)
            sheet.note("short_rows", f"Cells are lacking on {where}. Those at the end are NULL.")


def _trimmed(cells: list[str]) -> list[str]:
    return [cell.strip().strip("\x1a\0") for cell in cells]
