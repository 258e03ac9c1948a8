"""Parse the labelled lines, such as `View:` and `Chart:`, that may go with a query or program."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from meadow_agents.prompting.parsing.text import labelled, split_fences
from meadow_data.summaries import ChartSpec

_NOTHING = re.compile(r"(none|n/?a|no assumptions?( \w+)?|-+)\W*", re.IGNORECASE)


class Lines(NamedTuple):
    """The values of a reply's labelled lines. One that is missing is empty."""

    view_name: str
    description: str
    question: str
    chart: ChartSpec
    rule: str
    assumptions: tuple[str, ...]


def read_lines(text: str) -> Lines:
    """Return the values of the labelled lines outside the reply's code fences."""
    _, prose = split_fences(text)
    return Lines(
        first_labelled(prose, "view(?: name)?"),
        first_labelled(prose, "description|summary"),
        first_labelled(prose, "question"),
        ChartSpec.parse(next(iter(labelled(prose, "chart")), "")),
        first_labelled(prose, "rule"),
        tuple(item for item in labelled(prose, "assumptions?") if not _NOTHING.fullmatch(item)),
    )


def chart_asked_for(question: str) -> str:
    """Return the kind of chart that the question asks for, "auto" for any, or "" for none."""
    asks = (
        r"(?i)^\W*(now |please |and )*(plot|chart|graph|draw)\b|\bvisuali[sz]e"
        r"|\b(plot|chart|graph) (it|this|that|them)\b|\b(as|in|me) a (plot|chart|graph)\b"
    )
    kinds = r"\b(bar|line) (chart|plot|graph)|(stacked|grouped) bar|histogram|scatter|heat ?map"
    kinds += "|waterfall|funnel chart"
    named = re.search(kinds, question, re.IGNORECASE)
    if named:
        return ChartSpec.parse(named[0]).kind
    return "auto" if re.search(asks, question) else ""


def file_asked_for(question: str) -> str:
    """Return the name of a file that the question asks to be given, or ""."""
    verbs = r"give|save|export|write|send|return|download|put|make|create"
    asked = re.search(rf"(?i)\b({verbs})\b.*?([\w-]+\.(csv|xlsx|parquet|jsonl?))\b", question)
    return asked[2] if asked else ""


def first_labelled(prose: str, label: str) -> str:
    """Return the first value after `Label:` that is not "none" or the like, or else ""."""
    return next((item for item in labelled(prose, label) if not _NOTHING.fullmatch(item)), "")


def code_line(prose: str, label: str) -> str:
    """Return the first value after `Label:`, without any backticks around it."""
    value = first_labelled(prose, label)
    return value[1:-1] if re.fullmatch("`[^`]+`", value) else value


def write_lines(values: Mapping[str, object]) -> str:
    """Return a line `Label: value` for each value that is not empty."""
    lines = ((label, " ".join(str(value).splitlines())) for label, value in values.items() if value)
    return "\n".join(f"{label.capitalize()}: {value}" for label, value in lines)
