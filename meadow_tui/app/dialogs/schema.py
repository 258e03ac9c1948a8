"""The schema browser: search, column profiles, and the joins found."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Collection, Iterator
from itertools import islice
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from meadow_agents.memory.store import Memory
from meadow_data import MeadowError, Workspace
from meadow_data.common import fold, in_background, plural, preview, quoted
from meadow_data.knowledge import Join, Masking, StatedJoin, TableProfile, TableRoles
from meadow_data.sql import Column, Schema, Table
from meadow_tui.app import look
from meadow_tui.app.dialogs.basic import Menu, ask
from meadow_tui.app.dialogs.defining import column_form, join_form, table_form
from meadow_tui.app.dialogs.form import Form
from meadow_tui.app.overview import remark_line
from meadow_tui.render import profile_wording

_MAX_LISTED = 200
_NO_ROLES = TableRoles({})
_COMMON_VALUES = 10

T = TypeVar("T")
Item = tuple[Table, Column | None]
"""An entry of the list: a column, or with None the table itself."""
FormFor = Callable[[Memory, Item], Awaitable[Form[bool] | None]]


class SchemaScreen(ModalScreen[str | Table | None]):
    """A dialog whose result is a quoted name to insert, or a table whose sheet to show."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,f3", "dismiss"),
        Binding("f4", "note"),
        Binding("f5", "join"),
        Binding("f6", "mask"),
        Binding("f7", "sheet"),
        Binding("up", "move(-1)", priority=True),
        Binding("down", "move(1)", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
    ]

    def __init__(self, workspace: Workspace, schema: Schema, memory: Memory | None) -> None:
        super().__init__()
        self._workspace = workspace
        self._schema = schema
        self._memory = memory
        self._items: list[Item] = []
        self._list = OptionList()
        self._list.can_focus = False
        self._detail = Static()
        self._closing_down = threading.Event()

    def compose(self) -> ComposeResult:
        keys = "Enter inserts · F4 edits · F5 joins · F6 masks · PgDn scrolls · Esc closes"
        if any(table.lines for table in self._schema.tables):
            keys = keys.replace("PgDn scrolls", "F7 sheet")
        with look.framed(Vertical(classes="page wide"), "Schema", keys):
            yield Input(placeholder="Search tables, columns and comments", compact=True)
            yield Horizontal(self._list, VerticalScroll(self._detail, can_focus=False))

    def on_mount(self) -> None:
        self._search("")

    def on_unmount(self) -> None:
        self._closing_down.set()

    def on_input_changed(self, event: Input.Changed) -> None:
        self._search(event.value)

    def _search(self, words: str) -> None:
        matches = list(islice(self._matches(fold(words).split()), _MAX_LISTED + 1))
        self._items = matches[:_MAX_LISTED]
        labels = [
            look.text(preview(table.name, 80), look.MUTED if column else "")
            + look.text(f".{preview(column.name, 80)}" if column else "")
            for table, column in self._items
        ]
        self._list.set_options(labels)
        if len(matches) > _MAX_LISTED:
            self._list.add_option(Option(look.text("… search for more", look.MUTED), disabled=True))
        self._list.highlighted = 0 if self._items else None
        self.on_option_list_option_highlighted()

    def _matches(self, words: list[str]) -> Iterator[Item]:
        """Yield the tables, and then the columns, whose name and comment contain every word."""

        def has_all(text: str) -> bool:
            folded = fold(text)
            return all(word in folded for word in words)

        tables = self._schema.tables
        yield from ((table, None) for table in tables if has_all(f"{table.name} {table.comment}"))
        if not words:
            return
        for table in tables:
            for column in table.columns:
                if has_all(f"{table.name}.{column.name} {column.comment}"):
                    yield table, column

    def action_move(self, by: int) -> None:
        if by < 0:
            self._list.action_cursor_up()
        else:
            self._list.action_cursor_down()

    def action_page(self, by: int) -> None:
        page = self.query_one(VerticalScroll)
        if by < 0:
            page.scroll_page_up(animate=False)
        else:
            page.scroll_page_down(animate=False)

    @property
    def _chosen(self) -> Item | None:
        index = self._list.highlighted
        return None if index is None else self._items[index]

    def on_option_list_option_highlighted(self) -> None:
        self.run_worker(self._describe, exclusive=True)  # type: ignore[arg-type]

    async def _describe(self) -> None:
        """Show the highlighted item's details, adding its profile and joins as they load."""
        if self._chosen is None:
            self._detail.update(look.text("Nothing matches.", look.MUTED))
            return
        table, column = self._chosen
        self.query_one(VerticalScroll).scroll_home(animate=False)
        self._detail.update(_details(table, column, None, None, self._schema))
        try:
            profile = await self._in_background(
                lambda: self._workspace.knowledge.table_profile(table.name)
            )
            masked = await self._in_background(
                lambda: self._workspace.knowledge.masked_columns(table.name)
            )
            roles = await self._in_background(lambda: self._workspace.knowledge.roles(table.name))
            self._detail.update(_details(table, column, profile, None, self._schema, masked, roles))
            joins = await self._in_background(lambda: self._workspace.joins([table.name]))
            self._detail.update(
                _details(table, column, profile, joins, self._schema, masked, roles)
            )
        except (MeadowError, KeyError) as error:
            self._detail.update(
                look.text(f"✗ Its values could not be summarised: {error}", look.BAD)
            )

    async def _in_background(self, work: Callable[[], T]) -> T:
        """Run the work on a thread and return its result. Closing the dialog cancels it."""

        def stoppable() -> T:
            with self._workspace.session(self._closing_down):
                return work()

        return await asyncio.wrap_future(in_background(stoppable))

    def action_note(self) -> None:
        """Edit the note on the highlighted table or column, with its grain or role."""
        self.run_worker(self._edit_with_form(self._note_form), group="dialogs")

    def action_join(self) -> None:
        """Confirm or reject a join of the highlighted table."""
        self.run_worker(self._edit_with_form(self._join_form), group="dialogs")

    def action_sheet(self) -> None:
        if self._chosen:
            self.dismiss(self._chosen[0])

    def action_mask(self) -> None:
        """Toggle whether the highlighted column's values are masked for models."""
        self.run_worker(self._toggle_mask(), group="dialogs")

    async def _toggle_mask(self) -> None:
        with look.errors_noted(self.app):
            memory = self._require_memory()
            table, column = self._chosen or (None, None)
            if table is None or column is None:
                raise MeadowError("Choose a column first: type a part of its name.")
            masked = await self._in_background(
                lambda: self._workspace.knowledge.masked_columns(table.name)
            )
            memory.define(Masking(table.name, column.name, column.name not in masked))
            self.on_option_list_option_highlighted()

    def _require_memory(self) -> Memory:
        if self._memory is None:
            raise MeadowError(
                "Nothing can be saved in the tour, or when Meadow is started with --no-memory."
            )
        return self._memory

    async def _edit_with_form(self, form_for: FormFor) -> None:
        """Show a form about the highlighted item, and reload the schema if the user saves it."""
        with look.errors_noted(self.app):
            memory = self._require_memory()
            if not self._chosen:
                return
            form = await form_for(memory, self._chosen)
            if form is None:
                return
            is_saved = await ask(self.app, form)
            if is_saved:
                self._schema = await self._in_background(
                    lambda: self._workspace.knowledge.noted_schema
                )
                reloaded = ((self._schema[table.name], column) for table, column in self._items)
                self._items = [
                    (table, table.column(column.name) if column else None)
                    for table, column in reloaded
                ]
                self.on_option_list_option_highlighted()

    async def _note_form(self, memory: Memory, item: Item) -> Form[bool]:
        table, column = item
        roles = await self._in_background(lambda: self._workspace.knowledge.roles(table.name))
        if column is None:
            return table_form(memory, self._schema, table, roles.grain)
        return column_form(memory, table, column, roles.roles[column.name])

    async def _join_form(self, memory: Memory, item: Item) -> Form[bool] | None:
        table, column = item
        detected = await self._in_background(lambda: self._workspace.joins([table.name]))
        rejected = [join for join in memory.definitions.joins if join.wrong]
        known = [
            StatedJoin(join.table, join.columns, join.to_table, join.to_columns)
            for join in detected
        ]
        known += rejected
        drafts = [join for join in known if table.name in (join.table, join.to_table)]
        options = {str(index): str(join) for index, join in enumerate(drafts)}
        options["-1"] = "Another…"  # This selects the blank draft, which is added last.
        drafts.append(StatedJoin(table.name, (column.name if column else "",), "", ("",)))
        menu = Menu(f"Joins of {table.name}", "Choose one to confirm or reject.", options)
        chosen = await ask(self.app, menu)
        return join_form(memory, self._schema, drafts[int(chosen)]) if chosen else None

    def on_input_submitted(self) -> None:
        if self._chosen:
            table, column = self._chosen
            self.dismiss(table.sql_name + (f".{table.quote(column.name)}" if column else ""))


def _details(
    table: Table,
    column: Column | None,
    profile: TableProfile | None,
    joins: list[Join] | None,
    schema: Schema,
    masked: Collection[str] = (),
    roles: TableRoles = _NO_ROLES,
) -> Content:
    """Return the details of a table or one column. A None profile or joins is still loading."""
    extent = profile_wording.extent(profile) if profile else "examining…"
    heading = look.text(table.name, "bold") + look.text(
        f" · {'view · ' if table.is_view else ''}{extent}", look.MUTED
    )
    if roles.grain:
        heading += look.text(f" · one for each {' and '.join(roles.grain)}", look.MUTED)
    columns = []
    for shown in [column] if column else table.columns:
        role = roles.roles.get(shown.name, "")
        columns.append(_column_details(shown, profile, bool(column), shown.name in masked, role))
    remarks = [
        remark_line(remark)
        for remark in table.remarks
        if column is None or column.name in remark.columns
    ]
    parts = [look.lines(heading, look.text(table.comment), *remarks), look.lines(*columns)]
    join_lines = [
        look.lines(
            look.text(join.condition(schema)),
            look.text(f"  {join.kind}; {profile_wording.grounds(join)}", look.MUTED),
        )
        for join in joins or ()
        if _is_join_of(join, table, column)
    ]
    title = "Finding joins…" if joins is None else plural(len(join_lines), "join")
    return Content("\n\n").join([*parts, look.lines(look.text(title, look.ACCENT), *join_lines)])


def _is_join_of(join: Join, table: Table, column: Column | None) -> bool:
    """Return whether the join involves the table and, if one is given, the column.

    Of a table that is joined to itself, only the referring columns count.
    """
    if join.table == table.name:
        keys = join.columns
    elif join.to_table == table.name:
        keys = join.to_columns
    else:
        return False
    return column is None or column.name in keys


def _column_details(
    column: Column, table: TableProfile | None, in_full: bool, is_masked: bool, role: str
) -> Content:
    """Return a column's name, type and profile. `in_full` adds its most common values."""
    name = look.text(preview(column.name, 80), "bold") + look.text(
        f" {preview(column.type, 40)}", look.MUTED
    )
    if role:
        name += look.text(f" · {role}", look.MUTED)
    if is_masked:
        name += look.text(" ● masked for models", look.ACCENT)
    profile = table.column(column.name) if table else None
    if table is None or profile is None:
        return name
    counts = f" · {profile.distinct:,} distinct"
    if profile.nulls:
        counts += f" · {profile.nulls:,} NULL"
    details = [
        column.comment,
        profile_wording.values(profile),
        profile_wording.notes(profile, table),
    ]
    lines = [look.text(f"  {'; '.join(filter(None, details))}")] if any(details) else []
    if in_full:
        common = zip(profile.values, profile.counts[:_COMMON_VALUES], strict=False)
        lines += [look.text(f"  {count:>9,} × {quoted(value)}") for value, count in common]
    return look.lines(name + look.text(counts, look.MUTED), *lines)
