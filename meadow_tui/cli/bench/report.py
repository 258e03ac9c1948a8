"""Format judged benchmark runs as a report: scores, groups, cost, failures and a comparison."""

import shutil
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from rich.cells import cell_len

from meadow_agents.llm.model import COUNTS, Usage
from meadow_bench.evaluate import Item
from meadow_bench.scores import comparison, summary
from meadow_bench.sql_text import on_one_line
from meadow_data import Result
from meadow_data.common import plural, preview, printable, quoted
from meadow_data.sql import Row
from meadow_tui.render import wording
from meadow_tui.render.formats import markdown_lines, markdown_text
from meadow_tui.render.grid import plain_grid

Totals = Mapping[str, Mapping[str, Any]]
"""Each run's summary, by its name."""

_GROUPINGS = {"by_tag": "Tag", "by_database": "Database", "by_tier": "Answered by"}
_EXTRAS = {
    "swift_alone": "right by the first model alone",
    "confirmed": "confirmed",
    "wrong_among_confirmed": "wrong among the confirmed",
}
_SIGNIFICANCE_LEVEL = 0.05
_MAX_LISTED = 20


def format_usage_record(usage: Mapping[str, Any] | None) -> str:
    """Return a usage record's calls, tokens and cost as one line, or "" if there is no record."""
    if not usage:
        return ""
    counts = {name: usage[name] for name in COUNTS}
    return wording.usage(
        Usage(**counts, known_cost=usage["cost"] or 0, unpriced_calls=usage["cost"] is None)
    )


def report_lines(
    runs: Mapping[str, Sequence[Item]], files: Mapping[str, str], failures: int, as_markdown: bool
) -> Iterator[str]:
    """Return the lines of the report on one run, or on two runs side by side.

    `runs` and `files` are keyed by the run's name. `failures` is how many of the first run's wrong
    answers to show.
    """
    (name, items), *others = runs.items()
    page = _Page(as_markdown)
    compared = comparison(items, others[0][1]) if others else None
    if compared:
        totals = {name: compared["first"], others[0][0]: compared["second"]}
    else:
        totals = {"score": summary(items)}
    judged = next(iter(totals.values()))["judged"]
    page.say(f"Judged {judged:,} of {plural(len(items), 'question')}. In brackets: 95% intervals.")
    page.say(*(f"{run}: {file}" for run, file in files.items() if compared))
    page.say(*_caveats(runs))
    if not judged:
        return page.lines()
    is_sql = any(item.question.kind == "sql" for item in items)
    page.table(["Measure", *totals], _measure_rows(totals, is_sql))
    if compared:
        page.say(*_differences(compared, list(runs)))
    for grouping, title in _GROUPINGS.items():
        keys = sorted({key for total in totals.values() for key in total[grouping]} - {"baseline"})
        if len(keys) > 1:
            groups = [total[grouping] for total in totals.values()]
            rows = [
                [
                    key,
                    *(_format_share(group.get(key, {}).get("execution_match")) for group in groups),
                ]
                for key in keys
            ]
            page.table([title, *totals], rows)
    costs = {run: _cost(total["usage"]) for run, total in totals.items() if total["usage"]}
    page.say(*(f"{run}: {cost}" if compared else cost for run, cost in costs.items()))
    wrong = [item for item in items if item.execution_match is False]
    for item in wrong[:failures]:
        page.failure(item, name if compared else "predicted")
    if failures and len(wrong) > failures:
        page.say(f"{len(wrong) - failures:,} more failed. Raise --failures, or use --format json.")
    return page.lines()


def _caveats(runs: Mapping[str, Sequence[Item]]) -> list[str]:
    """Return warnings about questions that were left out, or failed for an outside reason."""
    lines = []
    for total in map(summary, runs.values()):
        lines += [
            f"! {count:,} left out: {preview(reason, 200)}"
            for reason, count in total["left_out"].items()
        ]
        if count := total["provider_failures"]:
            lines.append(
                f"! {count:,} count as wrong because a provider or source failed. "
                "Predict again to retry them."
            )
    return list(dict.fromkeys(lines))


def _measure_rows(totals: Totals, is_sql: bool) -> list[list[str]]:
    rows = []
    for name in next(iter(totals.values()))["scores"]:
        title = name.replace("_", " ") if is_sql else "right"
        shares = [total["scores"].get(name) for total in totals.values()]
        rows.append([title, *map(_format_share, shares)])
    for name, title in _EXTRAS.items():
        shares = [total[name] for total in totals.values()]
        if any(shares):
            rows.append([title, *map(_format_share, shares)])
    return rows


def _format_share(share: Mapping[str, Any] | None) -> str:
    """Return a share as a percentage, with its confidence interval and its counts."""
    if not share or not share["of"]:
        return ""
    low, high = share["interval"]
    return (
        f"{share['share']:6.1%} ({low * 100:.0f}-{high * 100:.0f}) {share['count']}/{share['of']}"
    )


def _differences(compared: Mapping[str, Any], names: Sequence[str]) -> Iterator[str]:
    """Yield the questions that only one run got right, and whether the gap is significant."""
    for name, only in zip(names, (compared["only_first"], compared["only_second"]), strict=True):
        listed = ", ".join(f"#{index}" for index in only[:_MAX_LISTED])
        if len(only) > _MAX_LISTED:
            listed += ", …"
        yield f"Right only in {name}: {len(only):,}" + (f" ({listed})" if only else "")
    p_value = compared["p_value"]
    verdict = "is unlikely to be luck" if p_value < _SIGNIFICANCE_LEVEL else "may be luck"
    yield f"The difference {verdict} (McNemar's test, p = {p_value:.2g})."


def _cost(usage: Mapping[str, Any]) -> str:
    return f"{format_usage_record(usage)} · median {usage['median_seconds']:.1f} s a question"


def _row_lines(rows: Sequence[Row]) -> list[str]:
    return [f"→ {preview(', '.join(map(quoted, row)), 200)}" for row in rows] or ["→ no rows"]


class _Page:
    """Paragraphs and tables, as plain text or as Markdown."""

    def __init__(self, as_markdown: bool) -> None:
        self._as_markdown = as_markdown
        self._blocks: list[list[str]] = []

    def say(self, *lines: str) -> None:
        """Add a paragraph, unless there are no lines."""
        if lines:
            self._blocks.append(
                [f"{markdown_text(line)}  " if self._as_markdown else line for line in lines]
            )

    def table(self, columns: list[str], rows: list[list[str]]) -> None:
        cells = [tuple(row) for row in rows]
        lines = (
            markdown_lines(columns, cells)
            if self._as_markdown
            else plain_grid(Result(columns, cells, False))
        )
        self._blocks.append(list(lines))

    def failure(self, item: Item, name: str) -> None:
        """Add a wrongly answered question, with the gold answer beside the prediction."""
        question = item.question
        prediction = item.prediction
        answer = ""
        if prediction:
            answer = prediction.sql or prediction.answer or ""
        gold = [question.gold]
        predicted = [preview(answer, 2_000)]
        if question.kind == "sql":
            if not question.answers:
                gold = [on_one_line(question.gold), *_row_lines(item.gold_rows)]
            predicted = [preview(on_one_line(answer), 2_000)]
            if item.runs:
                predicted += _row_lines(item.rows)
        if item.reason:
            predicted.append(preview(item.reason, 300))
        lenient = "right if judged leniently" if item.lenient_match else ""
        heading = " · ".join(filter(None, [f"✗ #{question.index}", question.db_id, lenient]))
        self.say(heading, *filter(None, [preview(" ".join(question.text.split()), 400)]))
        if self._as_markdown:
            self.table(["gold", name], [["\n".join(gold), "\n".join(filter(None, predicted))]])
        else:
            self._blocks[-1] += _side_by_side(["gold:", *gold], [f"{name}:", *predicted])

    def lines(self) -> Iterator[str]:
        text = "\n\n".join("\n".join(block) for block in self._blocks)
        return (printable(line) for line in text.split("\n"))


def _side_by_side(*sides: Sequence[str]) -> list[str]:
    width = max(20, (min(shutil.get_terminal_size().columns, 160) - 5) // 2)
    wrapped = ([line for text in side for line in textwrap.wrap(text, width)] for side in sides)
    return [
        f"  {left}{' ' * (width - cell_len(left))} │ {right}".rstrip()
        for left, right in zip_longest(*wrapped, fillvalue="")
    ]
