"""`meadow sql`: one query, checked, with no model."""

from meadow_agents.answer import Answer
from meadow_data import QueryError
from meadow_data.describe import describe
from meadow_tui.output import STREAMED_FORMATS, deliver
from meadow_tui.settings import Settings


def run_query(settings: Settings, sql: str) -> int:
    with settings.open_workspace() as workspace, workspace.session():
        try:
            # A streamed format runs the query as it prints, and never twice.
            streamed = settings.format in STREAMED_FORMATS
            result = None if streamed else workspace.run(sql, max_rows=settings.max_rows)
            answer = Answer(
                "ok",
                describe(sql, workspace.dialect),
                sql=sql,
                columns=result.columns if result else [],
                rows=result.rows if result else [],
                truncated=result.truncated if result else True,
                findings=tuple(workspace.check(sql)),
            )
        except QueryError as error:
            answer = Answer("failed", error=str(error), sql=sql)
        return deliver(answer, workspace, settings, with_grounds=False)
