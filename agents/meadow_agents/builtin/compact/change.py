"""Set up the comparison for a question about why something changed, using a small model.

Code parses the periods, and the model supplies only the measure.
"""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from functools import partial

from sqlglot import exp

from meadow_agents.builtin.compact.query import FENCE_END
from meadow_agents.engine.turn import Turn
from meadow_agents.llm.errors import ReplyTooLong
from meadow_agents.llm.model import Prompt, PromptPart, ReplyShape
from meadow_agents.prompting.briefing import as_prompt
from meadow_agents.prompting.parsing.comparison import write_comparison
from meadow_agents.prompting.parsing.sql import read_query
from meadow_agents.prompting.parsing.text import ReplyError
from meadow_agents.prompting.prefix import compact_prefix, stored_values
from meadow_data import QueryError
from meadow_data.analysis import Request
from meadow_data.common import Period, periods_in, read_period, shorten, text_words, without_periods

_ASKS_WHY = r"why|what (?:explains|drove|caused|is behind|accounts for)|explain"
_CHANGED = (
    r"(?:drop|dip|jump|spike|slump|surge|chang|declin|decreas|increas|improv)(?:e|s|es|p?ed|p?ing)?"
    r"|f[ae]ll(?:s|en|ing)?|r[io]s(?:e|es|en|ing)|gr[eo]w(?:s|n|th|ing)?|shr[aiu]nk"
    r"|up|down|(?:lower|higher|low|high|fewer|more|worse|better)"
)
_HOW_ARE_WE = re.compile(r"(?i)^\W*how (are we|is (the )?business) doing")
_IS_IT_REAL = re.compile(
    r"(?i)\b(difference|gap|lift|uplift|result|effect)\b.*\b(real|significant|chance|noise)\W*$"
)
_A_YEAR_EARLIER = re.compile(r"(?i)year[- ]o(n|ver)[- ]year|\byoy\b|a year (earlier|ago|before)")
_LINKING = (
    r"did|do|does|was|were|is|are|has|have|had|there|the|our|an?|so|much|go|went|gone|suddenly"
    r"|sharply|compared|than|versus|vs|between|against"
)
_WORDINGS = (
    "Q: What is the total of {}, over all time, as one number?",
    "Q: How much or how many: {}? Give one number for all dates together.",
)
_QUERY = ReplyShape("```sql\nSELECT", FENCE_END, 200)


def asks_about_a_change(turn: Turn) -> bool:
    """Return whether the task asks why a measure changed over time.

    "How are we doing" counts if metrics are defined. A comparison without periods, such as "lower
    than", does not: it is between two groups, which code cannot identify.
    """
    task = turn.task
    if _IS_IT_REAL.search(task):
        return True
    if _HOW_ARE_WE.match(task):
        return bool(turn.workspace.semantic_layer.definitions.metrics)
    asks = re.match(rf"(?i)\W*({_ASKS_WHY})\b.*\b({_CHANGED})\b", task)
    compares = re.search(r"(?i)\b(than|versus|vs|compared)\b", task)
    return bool(asks and (periods_in(task, date.today()) or not compares))


def pick_comparison(turn: Turn) -> str:
    """Return the measure and the two periods, in the lines that a large model would write.

    If they cannot be worked out, return a "Cannot answer" line.
    """
    feedback = [message.text for _, message in turn.state.current.feedback]
    try:
        if _IS_IT_REAL.search(turn.task) and not periods_in(turn.task, date.today()):
            return _two_groups(turn, feedback)
        measured = measure_for(turn, _subject(turn.task), feedback)
        latest = turn.workspace.semantic_layer.last_day(measured, turn.workspace.run)
        before, after = _periods(turn.task, feedback, latest)
    except QueryError as error:
        return f"Cannot answer: {error}"
    request = replace(measured, before=_condition(before), after=_condition(after))
    lines = [write_comparison(request), f"Assumption: {after} is compared with {before}."]
    if request.measure:
        where = f" where {request.where}" if request.where else ""
        lines.append(
            f"Assumption: The measure is {request.measure}{where}, dated by {request.time}."
        )
    return "\n".join(lines)


def measure_for(turn: Turn, subject: str, feedback: list[str]) -> Request:
    """Return what to measure: a defined metric, or else the aggregate in the model's query."""
    definitions = turn.workspace.semantic_layer.definitions
    if _HOW_ARE_WE.match(turn.task):
        return Request("", "", definitions.metrics[0].name)
    remarks = [text for text in feedback if not periods_in(text, date.today())]
    if not remarks:
        for metric in definitions.named_in(subject):
            if text_words(metric.name.replace("_", " ")) == text_words(subject):
                return Request("", "", metric.name)
    remarks += [f"The team's definition: {metric}" for metric in definitions.named_in(subject)]
    fault = "no measure is named"
    wordings = _WORDINGS if subject else ()
    for wording in wordings:
        question = "\n".join([wording.format(subject), *remarks])
        try:
            reply = turn.send_fitting(partial(_prompt, turn, question), turn.role, _QUERY)
            return replace(_as_request(turn, _runnable(turn, reply)), name=subject)
        except (QueryError, ReplyError, ReplyTooLong) as error:
            fault = shorten(str(error), 300)
    raise QueryError(
        f"what to measure was not worked out ({fault.rstrip('.')}). Name it, or define a metric."
    )


def _two_groups(turn: Turn, feedback: list[str]) -> str:
    """Return the lines for a test of two groups. The model gives only the measure."""
    subject = re.sub(r"(?i)^.*?\b(in|of|on)\b|\b(really |statistically )?\w+\W*$", "", turn.task)
    subject = re.sub(r"(?i)\b(between|by|for)\b.*", "", subject).strip()
    measured = measure_for(turn, subject, feedback)
    # Two groups are seldom of one size, so their totals cannot be compared.
    measured = replace(
        measured, measure=re.sub(r"(?i)^sum(?=\([^()]*\)$)", "avg", measured.measure)
    )
    workspace = turn.workspace
    if not (measured.table and workspace.knowledge.shows_profile) or workspace.private:
        raise QueryError("the two groups were not worked out. Give them to meadow why.")
    said = {*text_words(" ".join([turn.task, *feedback]))}
    masked = workspace.knowledge.masked_columns(measured.table)
    pairs = {}
    for column in workspace.knowledge.table_profile(measured.table).columns:
        named = [value for value in column.values if said >= {*text_words(str(value))} != set()]
        sides = column.values if column.distinct == 2 else named
        if column.kind == "text" and len(sides) == 2 and column.name not in masked:
            is_named = len(named) == 2 or said >= {*text_words(column.name)}
            pairs[column.name] = (is_named, sorted(sides, key=str))
    chosen = [name for name, (is_named, _) in pairs.items() if is_named] or [*pairs]
    if len(chosen) != 1:
        raise QueryError("which two groups to compare is not clear. Name them, or their column.")
    key = exp.column(chosen[0], quoted=True)
    before, after = (key.eq(str(side)).sql(workspace.dialect) for side in pairs[chosen[0]][1])
    request = replace(measured, before=before, after=after, name=subject, time="")
    assumption = f"The measure is {measured.measure}, and the groups are those of {chosen[0]}."
    return f"{write_comparison(request)}\nAssumption: {assumption}"


def _prompt(turn: Turn, question: str, limit: int) -> Prompt:
    outline = turn.outline(limit)
    request = PromptPart("user", "\n".join([question, *stored_values(outline)]))
    return as_prompt([compact_prefix(turn.resources, outline)], [request])


def _runnable(turn: Turn, reply: str) -> str:
    """Return the reply's query, mended if need be. Raises `QueryError` if it cannot run."""
    workspace = turn.workspace
    sql = read_query(reply) or ""
    try:
        workspace.queries.dry_run(sql)
    except QueryError as error:
        mended = workspace.queries.mend(sql, error, max_rows=1)
        if mended is None or mended.is_candidate:
            raise
        sql = mended.sql
    return sql


def _as_request(turn: Turn, sql: str) -> Request:
    metric = turn.workspace.queries.as_metric(sql, "")
    return Request("", "", "", metric.table, metric.measure, metric.where, time=metric.time)


def _subject(question: str) -> str:
    """Return the subject: "orders from Peru" for "Why did orders from Peru fall in May?"."""
    words = re.sub(rf"(?i)^\W*({_ASKS_WHY})\b", "", _A_YEAR_EARLIER.sub("", question))
    words = re.sub(
        rf"(?i)\b({_CHANGED})\b( (in|of)\b)?|\b({_LINKING})\b", "", without_periods(words)
    )
    words = " ".join(words.split()).strip("?.!, ")
    return re.sub(r"(?i)( (in|to|and|with|from|for|by))+$", "", words)


def _periods(question: str, feedback: list[str], latest: date) -> tuple[Period, Period]:
    """Return the earlier and the later period to compare.

    A single period is compared with the one before it. If none is named, the last whole month is
    used.
    """
    named = periods_in(question, date.today(), latest)
    for text in feedback:
        with suppress(IndexError):
            in_feedback = periods_in(text, date.today(), latest)
            if len(in_feedback) > 1:
                named = in_feedback
            elif named:
                named = [max(named), in_feedback[0]]
            else:
                named = [in_feedback[0]]
    next_day = latest + timedelta(days=1)
    after = max(named, default=read_period("last month", next_day))
    if len(set(named)) > 1:
        return min(named), after
    if _A_YEAR_EARLIER.search(" ".join([question, *feedback])):
        return after.a_year_earlier(), after
    return after.shifted(-1), after


def _condition(period: Period) -> str:
    return f"day >= '{period.start}' AND day < '{period.end}'"
