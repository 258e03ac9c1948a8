"""Parse and write the labelled lines that ask for a forecast."""

import re

from meadow_agents.prompting.parsing.lines import code_line, write_lines
from meadow_agents.prompting.parsing.text import ReplyError
from meadow_data.analysis import ForecastRequest

_LABELS = ("metric", "table", "measure", "name", "time", "where")


def read_forecast(text: str) -> ForecastRequest:
    """Parse lines such as `Metric:`, `By:` and `Ahead:`. Raises `ReplyError` if one is missing."""
    fields = {label: code_line(text, label) for label in _LABELS}
    if not (fields["metric"] or (fields["table"] and fields["measure"])):
        raise ReplyError("The reply needs a line Metric:, or the lines Table: and Measure:.")
    ahead = re.match(r"\d{1,6}", code_line(text, "ahead"))
    level = re.match(r"\d\d(\.\d+)?", code_line(text, "level"))
    if ahead is None:
        raise ReplyError("The reply needs a line Ahead:, with a number of periods.")
    by = code_line(text, "by").lower()
    return ForecastRequest(by, int(ahead[0]), level=float(level[0]) if level else 80, **fields)


def write_forecast(request: ForecastRequest) -> str:
    """Return the request as lines for `read_forecast`."""
    labels = (*_LABELS, "by", "ahead", "level")
    return write_lines({label: getattr(request, label) for label in labels})
