"""Executors that add a derived column, computed by SQL, by Python or by a model.

SQL and Python run at once. A model labels a sample first, and the rest after approval.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from meadow_agents.builtin.columns.judging import VALUE_CHARS, Judging, LabelStore
from meadow_agents.builtin.columns.spec import ColumnSpec, read_spec
from meadow_agents.builtin.columns.values import Inputs, row_count, run_as_view
from meadow_agents.builtin.executors.python import code_error_verdict
from meadow_agents.builtin.executors.sql import refusal_verdict, with_description, with_note
from meadow_agents.engine.base import Executor, Verdict
from meadow_agents.engine.turn import Turn
from meadow_agents.llm.model import Prompt, Usage
from meadow_agents.llm.progress import Counted
from meadow_agents.prompting.parsing.text import ReplyError
from meadow_agents.sandbox.data_access import as_cell, for_sandbox
from meadow_agents.sandbox.errors import CodeError
from meadow_agents.state.messages import ControllerRequest, Reply, Step
from meadow_data import Finding, QueryError, Result
from meadow_data.common import as_text, is_number, plural
from meadow_data.sql import Row, quote

FILLER = "column_filler"

_FORM = "Reply again in full: the From and Column lines, then one of the three ways."
_SAMPLE_VALUES = 8
_PYTHON_BATCH = 10_000
_ROOM_FOR_RETRIES = 1.5
_TOKENS_PER_ANSWER = 6


class MakeColumn(Executor):
    """Parses a column's specification, and either computes the column or labels a sample."""

    name = "column maker"

    def __init__(self, store: LabelStore) -> None:
        self._store = store

    def review(self, reply: Reply, turn: Turn) -> Verdict:
        if refusal := refusal_verdict(reply):
            return refusal
        try:
            spec = read_spec(reply.text, turn.workspace)
            reply = with_description(reply, reply.text, turn)
            if spec.expression:
                return _from_sql(reply, spec, turn)
            if spec.code:
                return _from_python(reply, spec, turn)
            if turn.private:
                return Verdict.fail(
                    "A model cannot label values in private mode. Give a rule that SQL or Python "
                    "can apply, or start Meadow without --private."
                )
            return self._sample(reply, spec, turn)
        except ReplyError as error:
            return Verdict.retry(str(error), _FORM)
        except QueryError as error:
            return Verdict.retry(str(turn.disclosure.error(error, "")), _FORM)
        except CodeError as error:
            return code_error_verdict(error, turn, _FORM)

    def _sample(self, reply: Reply, spec: ColumnSpec, turn: Turn) -> Verdict:
        """Label a few values, and return a plan and a cost estimate for labelling the rest."""
        source_inputs = Inputs(spec, turn.workspace)
        if refusal := _refusal_to_judge(source_inputs, turn):
            return refusal
        inputs = source_inputs.distinct
        judging = Judging(spec, inputs, self._store, turn)
        left = judging.left
        stride = max(len(left) // _SAMPLE_VALUES, 1)
        sample = left[::stride][:_SAMPLE_VALUES]
        judging.judge(sample)
        labels = judging.labels
        left = judging.left
        if sample and labels.keys().isdisjoint(sample):
            raise ReplyError("No value of the sample was given one of the labels.")
        prompts = [judging.prompt(batch) for batch in judging.batches(left)]
        estimate = _estimate(prompts, len(left), turn)
        wanted = Usage(
            math.ceil(estimate.calls * _ROOM_FOR_RETRIES),
            known_cost=estimate.known_cost * _ROOM_FOR_RETRIES,
        )
        budget = turn.meter.left
        is_over_budget = wanted.calls > budget.calls or wanted.known_cost > budget.known_cost
        task = f"Judge the {len(left):,} values that are left." if left else "Add the column."
        extra = wanted if is_over_budget else None
        sample_rows = [(*inputs[key], labels.get(key)) for key in sample]
        request = ControllerRequest(needs_approval=bool(left), allowance=extra if left else None)
        return Verdict.accept(
            replace(
                reply,
                summary=_proposal(spec, judging.total, len(left), estimate, extra),
                result=Result([*spec.inputs, spec.column], sample_rows),
                plan=(Step(FILLER, task, details=reply.text),),
                request=request,
            )
        )


def _refusal_to_judge(inputs: Inputs, turn: Turn) -> Verdict | None:
    if not (inputs.masked and turn.disclosure.masks):
        return None
    return Verdict.fail(
        f"A model cannot judge {', '.join(inputs.masked)}, which is masked. Give a rule that SQL "
        "or Python can apply, or show the column to models with F6 in the schema browser."
    )


def _estimate(prompts: Sequence[Prompt], values: int, turn: Turn) -> Usage:
    """Estimate the usage of these prompts, by scaling the tokens and cost of the sample."""
    sampled = sum((call.usage for call in turn.meter.calls), Usage())
    sampled_chars = sum(len(part.content) for call in turn.meter.calls for part in call.prompt)
    chars = sum(len(part.content) for prompt in prompts for part in prompt)
    prompt_tokens = round(chars * sampled.prompt_tokens / max(sampled_chars, 1))
    completion_tokens = values * _TOKENS_PER_ANSWER
    price = sampled.known_cost / max(sampled.prompt_tokens + sampled.completion_tokens, 1)
    return Usage(
        len(prompts),
        0,
        prompt_tokens,
        completion_tokens,
        price * (prompt_tokens + completion_tokens),
        sampled.unpriced_calls,
    )


def _proposal(spec: ColumnSpec, total: int, left: int, estimate: Usage, extra: Usage | None) -> str:
    tokens = estimate.prompt_tokens + estimate.completion_tokens
    cost = "at an unknown price" if estimate.cost is None else f"${estimate.cost:.4f}"
    labels = f" Labels: {', '.join(spec.labels)}." if spec.labels else ""
    lines = [
        f"Sample of {spec.column} for {spec.source_name}. {spec.instruction}{labels}",
        f"{left:,} of {total:,} distinct values are left: about {plural(estimate.calls, 'call')}, "
        f"{tokens:,} tokens, {cost}.",
    ]
    if extra:
        lines.append(
            "That may pass this question's caps, so auto-advance does not approve it. "
            "Approve it yourself, or raise --max-calls and --max-cost."
        )
    return "\n".join(lines)


def _from_sql(reply: Reply, spec: ColumnSpec, turn: Turn) -> Verdict:
    is_query = spec.expression.lower().startswith(("select", "with"))
    end_of_comment = "\n" if "--" in spec.expression else ""
    column = quote(spec.column, turn.workspace.queries.dialect_of(f"SELECT 1 FROM {spec.source}"))
    added = f"SELECT *, ({spec.expression}{end_of_comment}) AS {column}\nFROM {spec.source}"
    summary = reply.summary or f"Adds {spec.column} to {spec.source_name}."
    sql = spec.expression if is_query else added
    verdict = run_as_view(replace(reply, sql=sql, summary=summary), spec, turn)
    if verdict.kind != "accept":
        return replace(verdict, advice=_FORM)
    before = row_count(turn.workspace, spec.source)
    after = row_count(turn.workspace, f"(\n{sql}\n) AS added")
    if before != after:
        raise ReplyError(f"That gives {after:,} rows, and {spec.source_name} has {before:,}.")
    return verdict


def _from_python(reply: Reply, spec: ColumnSpec, turn: Turn) -> Verdict:
    from meadow_agents.sandbox.run import run_python

    inputs = Inputs(spec, turn.workspace)
    rows = [for_sandbox(row) for row in inputs.distinct.values()]
    values: list[Any] = []
    program = f"{spec.code}\n[derive(*row) for row in meadow_rows]"
    for start in range(0, len(rows), _PYTHON_BATCH):
        turn.meter.report(Counted("values derived", start, len(rows)))
        batch = {"meadow_rows": rows[start : start + _PYTHON_BATCH]}
        try:
            values += run_python(program, turn.options.python_timeout, turn.cancel, batch).value
        except CodeError as error:
            error.read_masked = bool(inputs.masked)
            raise
    try:
        derived = dict(zip(inputs.distinct, map(as_cell, values), strict=True))
    except (TypeError, ValueError) as error:
        raise ReplyError(f"derive must return one value: {error}.") from None
    if {is_number(value) for value in derived.values() if value is not None} == {True, False}:
        raise ReplyError("derive returns both numbers and text. Return None for no value.")
    summary = reply.summary or f"Adds {spec.column} to {spec.source_name}, in Python."
    return inputs.with_column(replace(reply, summary=summary, code=spec.code), derived, turn)


class JudgeRemainingValues(Executor):
    """Has a model label the values that have no label yet, and adds the column as a view."""

    name = "judge"
    max_retries = 0

    def __init__(self, store: LabelStore) -> None:
        self._store = store

    def review(self, reply: Reply, turn: Turn) -> Verdict:
        if reply.request.replan:
            return Verdict.accept()
        try:
            spec = read_spec(reply.text, turn.workspace)
            inputs = Inputs(spec, turn.workspace)
        except ReplyError as error:
            return Verdict.fail(str(error))
        if refusal := _refusal_to_judge(inputs, turn):
            return refusal
        judging = Judging(spec, inputs.distinct, self._store, turn)
        judging.judge(judging.left)
        summary = f"Adds {spec.column} to {spec.source_name}. {spec.instruction}"
        reply = replace(with_description(reply, reply.text, turn), summary=summary)
        reply = with_note(reply, "judged", _provenance(spec, inputs.distinct, judging, turn))
        if missing := len(judging.left):
            message = f"{missing:,} of {judging.total:,} values got no usable label, and are NULL."
            reply = replace(
                reply,
                findings=(Finding("unlabelled", "warning", message, message), *reply.findings),
            )
        return inputs.with_column(reply, _as_numbers(judging.labels), turn)


def _as_numbers(labels: Mapping[str, str]) -> Mapping[str, Any]:
    """Convert the labels to numbers if all are numeric, so that 9 does not sort above 10.

    A value with a leading zero is a code, so then all stay text.
    """
    if not all(
        re.fullmatch(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?", text) for text in labels.values()
    ):
        return labels
    kind = float if any("." in text for text in labels.values()) else int
    return {key: kind(text) for key, text in labels.items()}


def _provenance(spec: ColumnSpec, inputs: Mapping[str, Row], judging: Judging, turn: Turn) -> str:
    cells = (cell for row in inputs.values() for cell in row if cell is not None)
    cut = sum(len(as_text(cell)) > VALUE_CHARS for cell in cells)
    note = (
        f"{spec.column} is model-labelled, by {turn.require_model().name}, for "
        f"{judging.total:,} distinct values. Empty inputs are NULL."
    )
    return note + (f" {cut:,} were read only to {VALUE_CHARS:,} characters." if cut else "")
