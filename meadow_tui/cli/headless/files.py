"""Write the file that --output names: an answer's rows, its report or its chart."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from meadow_agents.state.answer import Answer
from meadow_data import Result, Workspace
from meadow_tui.render import formats
from meadow_tui.render.charts.choose import ROWS_CHARTED, chart_of
from meadow_tui.render.charts.model import Chart
from meadow_tui.render.document import AnswerDocument
from meadow_tui.render.export.rows import ENDINGS, Export
from meadow_tui.render.target import PAGE, PICTURES, WORKBOOK, command_target
from meadow_tui.setup.settings import Settings


@dataclass(frozen=True)
class Output:
    """The file to write an answer to. Its ending decides the format."""

    export: Export
    title: str = ""
    answers: tuple[Answer, ...] = ()
    """All the answers of a saved analysis, which a page or a workbook shows."""

    @classmethod
    def asked_for(cls, settings: Settings, workspace: Workspace, title: str = "") -> Self | None:
        """Return the output that --output names, or None if it is not given.

        The file's name is checked here, before any work is done.
        """
        if settings.output is None:
            return None
        endings = (*ENDINGS, PAGE, *PICTURES)
        path = command_target(settings.output, endings, workspace.source, settings.force)
        export = Export(
            path, settings.force, settings.for_spreadsheet, settings.unaltered, workspace.source
        )
        return cls(export, title)

    @property
    def has_all_rows(self) -> bool:
        ending = self.export.path.suffix.lower()
        return ending in ENDINGS and not (ending == WORKBOOK and self.answers)

    def write(self, answer: Answer, workspace: Workspace) -> str:
        """Write the answer to the file, and return a message for the user."""
        export = self.export
        ending = self.export.path.suffix.lower()
        if ending == PAGE or (ending == WORKBOOK and self.answers):
            from meadow_tui.render.report.page import write_report

            answers = [("", reported) for reported in self.answers or [answer]]
            return write_report(answers, self.title, workspace.name, export.path, export.overwrite)
        if ending in PICTURES:
            from meadow_tui.render.charts.picture import save_chart

            return save_chart(chart_for(answer, workspace), export.path, export.overwrite)
        # The rows at hand have lost their types, which Parquet keeps.
        wants_types = ending == ".parquet" and not answer.code
        if answer.sql and answer.columns and (answer.truncated or wants_types):
            return export.write_query(workspace, answer.sql)
        with all_rows(answer, workspace) as (columns, rows):
            return export.write(columns, rows)


@contextmanager
def all_rows(answer: Answer, workspace: Workspace) -> Iterator[tuple[list[str], formats.Rows]]:
    """Provide the answer's columns and all its rows, running its query again if it was cut off.

    An answer with no table is given as one cell that holds its text.
    """
    if not answer.columns:
        yield ["answer"], [(answer.text,)]
    elif not answer.truncated or answer.sql is None:
        yield answer.columns, answer.rows
    else:
        with workspace.stream(answer.sql) as rows:
            yield rows.columns, rows


def chart_for(answer: Answer, workspace: Workspace) -> Chart:
    """Return a chart of the answer. Raise `MeadowError` if no chart fits it."""
    result = answer.result or Result([], [])
    if answer.truncated and answer.sql:
        result = workspace.run(answer.sql, max_rows=ROWS_CHARTED)
    return chart_of(
        result, answer.chart_spec or answer.chart, AnswerDocument.of(answer).exhibits[-1].spoken_of
    )
