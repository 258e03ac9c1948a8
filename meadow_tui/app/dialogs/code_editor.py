"""The editor for a step's code. It runs the code, and shows what is wrong without closing."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.events import Key
from textual.geometry import Offset
from textual.widgets import TextArea
from textual.widgets.text_area import Selection

from meadow_agents.engine.controller import EditFailed
from meadow_agents.state.messages import Reply
from meadow_data import MeadowError, Workspace
from meadow_data.common import in_background
from meadow_data.sql import Schema, marked_dialect
from meadow_tui.app import look
from meadow_tui.app.dialogs.editor import Editor
from meadow_tui.app.widgets.prompt import Completions
from meadow_tui.app.widgets.sql_completing import SqlCompleter
from meadow_tui.render import wording
from meadow_tui.render.sql_layout import formatted

_NAME_IN_ERROR = re.compile(r"""["'`]([^"'`\n]+)["'`]|no such \w+: (\S*\w)""")


class _CodeArea(TextArea):
    """A text area with SQL completion.

    Tab accepts a completion. Enter does so only after an arrow key has chosen one.
    """

    def __init__(self, text: str, language: str | None) -> None:
        super().__init__(text, language=language, show_line_numbers=True, tab_behavior="indent")
        self.completer: SqlCompleter | None = None
        self.completions = Completions()
        self._has_chosen = False

    @property
    def _cursor_index(self) -> int:
        return len(self.get_text_range((0, 0), self.cursor_location))

    def on_key(self, event: Key) -> None:
        popup = self.completions
        step = {"up": -1, "down": 1}.get(event.key)
        is_accept_key = event.key == "tab" or (event.key == "enter" and self._has_chosen)
        if popup.items and step:
            popup.show(popup.items, popup.index + step)
            self._has_chosen = True
        elif not (is_accept_key and self._accept()):
            self._has_chosen = False
            popup.show(())
            if event.is_printable or event.key == "backspace":
                self.call_after_refresh(self._show_completions)
            return
        event.stop()
        event.prevent_default()

    def on_mouse_down(self) -> None:
        self.completions.show(())

    def _show_completions(self) -> None:
        if self.completer and self.is_attached:
            typed_length, items = self.completer.at(self.text, self._cursor_index)
            self.completions.show(items)
            widest = max((item.label.cell_length for item in items), default=0)
            self.completions.styles.width = widest + 3
            self.completions.absolute_offset = self.cursor_screen_offset + Offset(
                -typed_length - 2, 1
            )

    def _accept(self) -> bool:
        """Insert the chosen completion, or else the first. Return whether there was one."""
        typed_length, items = (
            self.completer.at(self.text, self._cursor_index) if self.completer else (0, [])
        )
        if items:
            row, column = self.cursor_location
            index = self.completions.index
            if not self._has_chosen or index >= len(items):
                index = 0
            chosen = items[index]
            self.replace(chosen.text, (row, column - typed_length), (row, column))
        self._has_chosen = False
        self.completions.show(())
        return bool(items)


class CodeEditor(Editor):
    """An editor for SQL or Python. It closes once the code has run without warnings."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+l", "lay_out", priority=True),
        Binding("f7", "fix", priority=True),
    ]
    _area: _CodeArea

    def __init__(
        self,
        title: str,
        code: str,
        run: Callable[[str], Awaitable[Reply | None]],
        cancel: Callable[[], None],
        sources: tuple[Workspace, Schema] | None,
    ) -> None:
        """With no `sources` the code is Python. `run` raises `MeadowError` if it fails."""
        super().__init__(title, code, "sql" if sources else "python", "runs it", lambda _: None)
        self._run = run
        self._cancel = cancel
        self._workspace = sources[0] if sources else None
        self._is_running = False
        self._fix = ""
        self._tables_searched: set[str] = set()
        if sources:
            workspace, schema = sources
            self._area.completer = SqlCompleter(schema, list(workspace.views), workspace.dialect)
            keys = "Ctrl+S runs it · Tab completes · Ctrl+L formats · Esc closes"
            self._page.border_subtitle = keys

    def _new_area(self, text: str, language: str | None) -> TextArea:
        return _CodeArea(text, language)

    def on_mount(self) -> None:
        self.mount(self._area.completions)
        self.on_text_area_changed()

    def on_text_area_changed(self) -> None:
        """Find joins for completion in the background, whenever the query names a new table.

        On a large server, joins are only looked for around the tables that are named.
        """
        completer = self._area.completer
        workspace = self._workspace
        tables = completer.tables_in(self._area.text).values() if completer else ()
        names = {table.name for table in tables if not table.is_view}

        def find_joins() -> None:
            with suppress(MeadowError):
                if completer and workspace:
                    completer.joins = workspace.joins(sorted(names))

        async def find_joins_in_background() -> None:
            await asyncio.wrap_future(in_background(find_joins))

        if names - self._tables_searched:
            self._tables_searched |= names
            self.run_worker(find_joins_in_background)  # type: ignore[arg-type]

    def action_lay_out(self) -> None:
        """Format the SQL."""
        if self._workspace:
            sql = self._area.text
            self._replace_text(formatted(sql, marked_dialect(sql) or self._workspace.dialect))

    def action_fix(self) -> None:
        """Replace the code with the corrected query, if one was offered, and run it."""
        if self._fix:
            self._replace_text(self._fix)
            self._finish()

    def _replace_text(self, text: str) -> None:
        """Replace the whole text as one edit, so that it can be undone."""
        if self._area.text in self._discardable_texts:
            self._discardable_texts.add(text)
        self._area.replace(text, (0, 0), self._area.document.end)

    def _finish(self) -> None:
        if not self._is_running:
            self._is_running = True
            self._fix = ""
            self._area.completions.show(())
            self._show_status(look.text("● Running it… Esc cancels.", look.ACCENT))
            self.run_worker(self._run_and_report(self._area.text))

    async def _run_and_report(self, code: str) -> None:
        try:
            reply = await self._run(code)
        except MeadowError as error:
            if isinstance(error, EditFailed) and error.suggestion:
                self._fix = error.suggestion.sql
            self._show_error(MeadowError(f"{error}\nF7 runs that.") if self._fix else error)
            self._select_error_location(str(error))
        else:
            self._discardable_texts.add(code)
            if reply and reply.warnings:
                self._show_findings(reply)
            elif self._area.text == code:
                self.dismiss(code)
            else:
                self._show_status(Content())
        self._is_running = False

    def _show_findings(self, reply: Reply) -> None:
        self._fix = reply.fixable.fix if reply.fixable else ""
        fix_hint = "F7 runs that."
        warnings = (
            wording.finding(finding, fix_hint if finding is reply.fixable else " ")
            for finding in reply.warnings
        )
        ending = look.text("It ran, and is now the answer. Press Esc to go back.", look.MUTED)
        self._show_status(look.lines(*(look.text(line, look.WARN) for line in warnings), ending))

    def _select_error_location(self, error: str) -> None:
        """Select the first word that the error names and the code contains.

        Databases name the offending word, but have no common way to give its position.
        """
        for mention in _NAME_IN_ERROR.finditer(error):
            word = re.compile(rf"(?i)(?<!\w){re.escape(mention[1] or mention[2])}(?!\w)")
            for row, line in enumerate(self._area.document.lines):
                if match := word.search(line):
                    self._area.selection = Selection((row, match.start()), (row, match.end()))
                    return

    def action_leave(self) -> None:
        """Cancel the running code, or else close the completions, or else close the editor."""
        if self._is_running:
            self._cancel()
        elif self._area.completions.items:
            self._area.completions.show(())
        else:
            super().action_leave()
