"""Parse and write the labelled lines that ask why a figure changed between two periods."""

from functools import partial

from meadow_agents.prompting.parsing.lines import code_line, write_lines
from meadow_agents.prompting.parsing.text import ReplyError
from meadow_data.analysis import Request

_LABELS = ("metric", "table", "measure", "name", "time", "where", "before", "after", "against")


def read_comparison(text: str) -> Request:
    """Parse lines such as `Metric:`, `Before:` and `After:` into a request.

    Raises `ReplyError` if a required line is missing.
    """
    line = partial(code_line, text)
    fields = {label: line(label) for label in _LABELS}
    fields["against_table"] = line("against table")
    if not (fields["against"] or (fields["before"] and fields["after"])):
        raise ReplyError("The reply needs a line Before: and a line After:.")
    if not (fields["metric"] or (fields["table"] and fields["measure"])):
        raise ReplyError("The reply needs a line Metric:, or the lines Table: and Measure:.")
    by = tuple(key.strip() for key in line("by").split(",") if key.strip())
    return Request(**fields, by=by)


def write_comparison(request: Request) -> str:
    """Return the request as lines for `read_comparison`."""
    fields = {label: getattr(request, label) for label in _LABELS}
    return write_lines(
        fields | {"against table": request.against_table, "by": ", ".join(request.by)}
    )
