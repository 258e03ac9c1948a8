"""Have a capable model put an answer into words, and keep the sentences that code can prove."""

from collections.abc import Sequence
from dataclasses import replace

from meadow_agents import events
from meadow_agents.builtin.tracing import sources_for
from meadow_agents.engine.turn import Turn
from meadow_agents.llm.meter import Meter
from meadow_agents.llm.model import ROLES, PromptPart
from meadow_agents.prompting.disclosure import Disclosure
from meadow_agents.prompting.formatting import format_output
from meadow_agents.prompting.parsing.lines import read_lines
from meadow_agents.prompting.parsing.text import after_label, label_pattern, without_reasoning
from meadow_agents.prompting.resources import Resources
from meadow_agents.state.answer import Answer
from meadow_agents.state.messages import Reply
from meadow_agents.state.outcome import partial_periods
from meadow_agents.state.titles import full_question
from meadow_data.common import shorten
from meadow_data.summaries import (
    ChartSpec,
    Conclusion,
    Prose,
    Prover,
    QueryOutline,
    Sources,
    is_plain,
)

_MOST_ROWS = 200
_MOST_CHARS = 12_000
_MOST_RESULTS = 4
_CODE_CHARS = 2_000


def word_answer(reply: Reply, turn: Turn) -> events.Worded | None:
    """Return the model's words and chart for the answer, or None if code's own stand."""
    earlier = [
        step for _, step in turn.state.current.finished_steps() if step.result and step.views
    ]
    steps = [*earlier, reply][-_MOST_RESULTS:]
    role = next((role for role in ROLES if role == reply.tier), None)
    if role is None or turn.is_compact(role) or not _needs_words(reply, len(steps), turn):
        return None
    prompt = (
        PromptPart("system", turn.prompt("answer")),
        PromptPart("user", _briefing(steps, turn)),
    )
    # Nothing is streamed, since no sentence may be shown before it has passed.
    text = turn.send(prompt, role, turn.meter.for_other_thread())
    results = {step.views[0].name: step.result for step in steps[::-1] if step.result}
    outlines = {step.views[0].name: _outline(step, turn) for step in steps}
    sources = sources_for(steps, turn)
    passed = Prover(results, outlines, sources).passing(_answer_in(text))
    if passed is None:
        return None
    conclusion = Conclusion(Prose.of(passed, *partial_periods(reply)))
    chart = read_lines(text).chart
    return events.Worded(conclusion, str(chart) if _may_choose(chart, reply) else "")


def word_saved(answer: Answer, resources: Resources, meter: Meter) -> Answer:
    """Return a saved analysis's answer in a capable model's words, if code can prove them."""
    workspace = resources.workspace
    result = answer.result
    model = resources.models.get("sage")
    if not (result and result.rows and answer.sql) or answer.exhibits or workspace.private:
        return answer
    dialect = workspace.queries.dialect_of(answer.sql)
    if (
        model is None
        or resources.is_compact(model, meter.cancel)
        or is_plain(result, answer.sql, dialect)
    ):
        return answer
    disclosure = Disclosure(workspace, False, resources.masks)
    reply = Reply("", standalone_sql=answer.sql, result=result, findings=answer.findings)
    lines = [f"Question: {answer.title}", f"```sql\n{shorten(answer.sql, _CODE_CHARS)}\n```"]
    lines += [f"Warning: {disclosure.finding(one).message}" for one in reply.cautions]
    lines.append(format_output(reply, disclosure, _MOST_ROWS, _MOST_CHARS))
    prompt = (
        PromptPart("system", resources.prompts.fill("answer")),
        PromptPart("user", "\n".join(lines)),
    )
    text = resources.client.ask("sage", model, disclosure.prompt(prompt, ""), meter)
    sources = Sources({"": result}, (), f"{answer.title} {answer.sql}")
    prover = Prover(
        {"": result}, {"": QueryOutline.of(answer.sql, dialect, result.columns)}, sources
    )
    passed = prover.passing(_answer_in(disclosure.reply(without_reasoning(text))))
    if passed is None:
        return answer
    return replace(answer, conclusion=Conclusion(Prose.of(passed, *partial_periods(reply))))


def _may_choose(chart: ChartSpec, reply: Reply) -> bool:
    """A chart that the user asked for keeps its kind, and any columns that were declared."""
    asked = reply.labels.chart
    if asked == "auto":
        return chart.kind != "none"
    return asked in ("", chart.kind) and not ChartSpec.parse(reply.labels.chart_spec).y


def _needs_words(reply: Reply, step_count: int, turn: Turn) -> bool:
    """Return whether the model may see the result, and code's sentence leaves more to say."""
    result = reply.result
    if not (result and result.rows and reply.views) or reply.provenance.is_by_code:
        return False
    if turn.private or turn.is_problem or reply.is_explanation:
        return False
    sql = reply.standalone_sql or ""
    is_special = reply.labels.chart in ("funnel", "waterfall")
    return step_count > 1 or is_special or not is_plain(result, sql, _dialect(reply, turn))


def _dialect(reply: Reply, turn: Turn) -> str:
    return turn.workspace.queries.dialect_of(reply.sql) if reply.sql else ""


def _outline(reply: Reply, turn: Turn) -> QueryOutline:
    columns = reply.result.columns if reply.result else []
    return QueryOutline.of(reply.standalone_sql or "", _dialect(reply, turn), columns)


def _briefing(steps: Sequence[Reply], turn: Turn) -> str:
    state = turn.state
    question, _ = full_question(state, len(state.exchanges) - 1)
    lines = [f"Question: {steps[-1].labels.restated or question}"]
    lines += [f"The analyst adds: {message.text}" for _, message in state.current.feedback]
    lines += [f"The analyst's rule: {rule}" for rule in turn.resources.rules]
    for step in steps:
        lines.append(f"\n# {step.views[0].name}\n")
        if step.sql and not step.provenance.is_by_code:
            lines.append(f"```sql\n{shorten(step.sql, _CODE_CHARS)}\n```")
        lines += [f"Assumed: {assumption}" for assumption in step.assumptions]
        lines += [f"Warning: {turn.disclosure.finding(one).message}" for one in step.cautions]
        whole = turn.resources.with_all_rows(step)
        lines.append(format_output(whole, turn.disclosure, _MOST_ROWS, _MOST_CHARS // len(steps)))
    return "\n".join(lines)


def _answer_in(text: str) -> str:
    """Return the reply's sentences, with or without their label. Code is never an answer."""
    if "```" in text:
        return ""
    lines = (line for line in text.splitlines() if not label_pattern("chart|title").fullmatch(line))
    prose = "\n".join(lines).replace("**", "")
    return after_label(prose, "answer") or prose
