"""Reports the database's own warnings, such as MySQL's when it reads text as zero."""

import re

from meadow_data.checks.finding import Outcomes, note, warning
from meadow_data.checks.query import Query
from meadow_data.common.display import marked

_HARMLESS = re.compile(r"(?i)deprecated")
_MOST_SHOWN = 2


def check(query: Query) -> Outcomes:
    """Yield a problem for up to two kinds of warning from the server. A deprecation is a note."""
    # The rule zero_divisor reports divisions by zero.
    warnings = [text for text in query.result.warnings if text != "Division by 0"]
    by_kind = {re.sub(r"'.*'|\d+", "", text): text for text in reversed(warnings)}
    for text in [*by_kind.values()][-_MOST_SHOWN:]:
        if _HARMLESS.search(text):
            yield note(f"The server gave a warning: {marked(text)}.")
        else:
            yield warning(
                f"The server could not use a value as it was, and went on: {marked(text)}. "
                "Compare like with like, and write dates in full, as '2024-01-31'."
            )
