"""Build an `Answer` from the state of a conversation, or from the replies of its steps."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from meadow_agents.state.answer import Answer
from meadow_agents.state.messages import Reply
from meadow_agents.state.state import Chat, Exchange, State
from meadow_agents.state.titles import title_of
from meadow_data import Finding, MeadowError, Result, Workspace
from meadow_data.checks import LOCAL_ROWS, PARTIAL_PERIOD, RULES
from meadow_data.summaries import ChartSpec, Conclusion, Prose, summarise, summarise_funnel

_AS_SAVED = Finding("saved", "note", "These are the first rows, as they were when saved.")
_NOT_RUN_AGAIN = Finding(
    "saved", "warning", "This is what Python gave when it ran, and may be out of date. Ask again."
)
_MOST_PRINTED_CHARS = 300


def answer_so_far(state: State, workspace: Workspace) -> Answer:
    """Return the current question's answer. If it is unfinished, say what it waits for."""
    exchange = state.current
    chat = state.active
    if exchange.answer:
        return exchange.answer
    assert chat is not None
    return with_usage(_unfinished_answer(state, chat, workspace), state)


def with_usage(answer: Answer, state: State) -> Answer:
    """Return the answer with the current question's model usage filled in."""
    exchange = state.current
    return replace(answer, usage=exchange.usage, usage_by_role=exchange.usage_by_role)


def _unfinished_answer(state: State, chat: Chat, workspace: Workspace) -> Answer:
    if chat.phase == "stalled":
        failure = Answer("failed", error=chat.messages[-1].text, sql=chat.last_sql)
        with suppress(MeadowError):
            failure = replace(failure, sql=chat.last_sql and workspace.standalone(chat.last_sql))
        return replace(failure, needs_setup=chat.needs_setup)
    if state.need == "answer" or (chat.phase == "approved" and state.at_last_step):
        return _answer_from_steps(state, len(state.exchanges) - 1)
    waiting = chat.reply.shown if chat.reply else ""
    return Answer("needs_input", waiting)


def answers_given(state: State) -> Iterator[tuple[int, Answer]]:
    """Yield the index and answer of each question that succeeded or awaits approval.

    A question that a retry has replaced is left out.
    """
    hidden = state.superseded
    for index, exchange in enumerate(state.exchanges):
        is_given = exchange.answer.status == "ok" if exchange.answer else state.need == "answer"
        if is_given and index not in hidden:
            yield index, _answer_from_steps(state, index)


def _answer_from_steps(state: State, index: int) -> Answer:
    exchange = state.exchanges[index]
    replies = [reply for _, reply in exchange.finished_steps()]
    last = (exchange.open_chats or exchange.chats[:1])[-1]
    if last.reply and not last.plan:
        replies.append(last.reply)
    answer = answer_of(replies)
    findings = (*answer.findings, *_skipped_step_findings(exchange))
    return replace(answer, findings=findings, title=title_of(state, index))


def _skipped_step_findings(exchange: Exchange) -> Iterator[Finding]:
    steps = list(exchange.steps_in_force())
    for step in steps:
        if step.phase == "skipped" and step is steps[-1]:
            yield Finding(
                "skipped", "warning", "The last step was skipped: this is an earlier result."
            )
        elif step.phase == "skipped":
            yield Finding("skipped", "note", f"Step {step.label} was skipped.")


def with_fresh_rows(answer: Answer, workspace: Workspace, max_rows: int) -> Answer:
    """Run a saved answer's query again, and return the answer with current rows and checks.

    A saved answer holds only its first rows, as they were. An answer from Python or with an
    explanation is not run again, and gets a finding that says so. Raises `QueryError`.
    """
    if answer.status == "ok" and answer.queries:
        return replace(answer, findings=(_NOT_RUN_AGAIN, *answer.findings))
    if answer.conclusion and answer.conclusion.sections:
        return replace(answer, findings=tuple(dict.fromkeys([*answer.findings, _AS_SAVED])))
    if answer.status != "ok" or answer.sql is None:
        return answer
    result = workspace.run(answer.sql, max_rows=max_rows)
    review = workspace.review(answer.sql, result)
    fresh = Reply("", standalone_sql=answer.sql, result=result, findings=review.findings)
    others = (
        finding
        for finding in answer.findings
        if finding.rule not in (*RULES, "unchecked", _AS_SAVED.rule)
    )
    return replace(
        answer,
        columns=result.columns,
        rows=result.rows,
        truncated=result.truncated,
        units=result.units,
        findings=tuple(dict.fromkeys([*review.findings, *others])),
        checks=review.checks,
        conclusion=conclusion_for_reply(fresh, workspace.queries.dialect_of(answer.sql)),
        exhibits=(),
    )


def conclusion_for_reply(reply: Reply, dialect: str, question: str = "") -> Conclusion | None:
    """Return a short conclusion in words for the reply, or None if it has nothing to go on.

    It is what the program printed, if that is short. Otherwise it is a summary of the rows, which
    is written without a model.
    """
    printed = reply.output.strip()
    if printed and len(printed) <= _MOST_PRINTED_CHARS and printed.count("\n") < 3:
        return Conclusion(Prose(printed))
    if reply.result is None:
        return None
    sql = reply.standalone_sql or ""
    view = reply.views[0].name if reply.views else ""
    chart = ChartSpec.parse(reply.labels.chart_spec)
    summary = summarise_funnel(reply.result, chart, view) if chart.kind == "funnel" else None
    summary = summary or summarise(reply.result, sql, dialect, question, view)
    return Conclusion(Prose.of(summary, *partial_periods(reply)))


def partial_periods(reply: Reply) -> list[str]:
    """Return a sentence on each partial period, which may otherwise look like a collapse."""
    periods = (" ".join(one.data) for one in reply.findings if one.code == PARTIAL_PERIOD)
    return [f" The {period} is incomplete." for period in periods]


def answer_of(replies: list[Reply]) -> Answer:
    """Combine the replies of a plan's steps into one answer.

    If the last reply has no rows, its words are paired with the rows of an earlier reply.
    """
    last = replies[-1]
    with_rows = [part for reply in replies for part in reply.with_exhibits if part.result]
    by_view = {reply.views[0].name: reply for reply in with_rows if reply.views}
    cited_views = last.conclusion.views if last.conclusion else ()
    cited = [by_view[name] for name in cited_views if name in by_view]
    with_figures = [reply for reply in reversed(replies) if reply.result or reply.code]
    source = last if last.result else next(iter([*cited, *with_figures]), last)
    result = source.result or Result([], [])
    is_in_words = not (last.result or last.code)
    conclusion = last.conclusion if is_in_words else None
    text = conclusion.text if conclusion else (last.output or last.shown)
    shown = dict.fromkeys((*source.findings, *last.findings))
    # A step that the answer does not build on may still have lent it a figure.
    inherited = [
        finding.inherited()
        for reply in replies
        for finding in reply.cautions
        if finding not in shown
    ]
    findings = [*shown, *dict.fromkeys(inherited)]
    if result.saved:
        findings.append(_AS_SAVED)
    exhibits = cited
    if not (cited and last.is_explanation):
        exhibits = [reply for reply in replies if reply.result and reply is not source]
        exhibits += [source] if source.result else []
    return Answer(
        "ok",
        text,
        sql=source.standalone_sql,
        columns=result.columns,
        rows=result.rows,
        truncated=result.truncated or result.omitted > 0,
        assumptions=tuple(dict.fromkeys(item for reply in replies for item in reply.assumptions)),
        findings=tuple(findings),
        checks=source.checks,
        code=source.code,
        queries=source.provenance.queries,
        explanation=last.summary if last.output else "",
        portable=all(finding.rule != LOCAL_ROWS.rule for finding in source.findings),
        chart=source.labels.chart,
        chart_spec=source.labels.chart_spec,
        units=result.units,
        tier=last.tier,
        grade=last.assessment.grade,
        readings=last.assessment.readings,
        conclusion=last.conclusion or source.conclusion,
        exhibits=tuple(exhibits),
        confidence=_lowest_confidence(replies),
    )


def _lowest_confidence(replies: Iterable[Reply]) -> float | None:
    confidences = (reply.assessment.confidence for reply in replies)
    return min((value for value in confidences if value is not None), default=None)


def with_inherited_doubts(reply: Reply, state: State) -> Reply:
    """Return the reply with the assumptions and cautions of the views that it reads.

    Its confidence becomes the lowest of its own and theirs.
    """
    views_read = {name for view in reply.views for name in view.reads} | set(reply.provenance.reads)
    origins = [shared.origin for shared in state.views if shared.view.name in views_read]
    assumed = [item for origin in (*origins, reply) for item in origin.assumptions]
    # Such a finding's correction is of the earlier query, and must not be run in place of this.
    own_messages = {finding.message for finding in reply.findings}
    earlier = (finding for origin in origins for finding in origin.cautions)
    inherited = [replace(f, fix="", effect="") for f in earlier if f.message not in own_messages]
    return replace(
        reply,
        assumptions=tuple(dict.fromkeys(assumed)),
        findings=tuple(dict.fromkeys([*inherited, *reply.findings])),
    ).assessed(confidence=_lowest_confidence([*origins, reply]))
