"""Extract the Python program from a reply, and run it once in the sandbox."""

import re
import threading
from dataclasses import replace

from meadow_agents.builtin.executors.sql import (
    refusal_verdict,
    view_name_from,
    with_description,
    with_note,
)
from meadow_agents.engine.base import Executor, Verdict
from meadow_agents.engine.turn import Turn
from meadow_agents.prompting.parsing.python import read_program
from meadow_agents.prompting.parsing.text import ReplyError, split_fences
from meadow_agents.sandbox.data_access import DataAccess
from meadow_agents.sandbox.errors import CodeError
from meadow_agents.state.messages import Reply
from meadow_data import Finding, QueryError, Result
from meadow_data.common import as_text, shorten
from meadow_data.knowledge import require_no_token
from meadow_data.summaries import with_units

ONE_PROGRAM = "Reply with exactly one whole program in a fence marked python."

_NOT_FROM_DATA = "The code reads nothing, so this answer does not come from the data."


class RunPython(Executor):
    name = "sandbox"

    def review(self, reply: Reply, turn: Turn) -> Verdict:
        """Run the program and accept its output. Ask again if it fails or gives nothing."""
        if not turn.is_problem and (refusal := refusal_verdict(reply)):
            return refusal
        if turn.is_problem and not reply.code and _insists_on_prose(reply, turn):
            in_words = Reply(reply.text, "Answers in words.", output=reply.text.strip())
            return Verdict.accept(
                with_note(in_words, "no_code", "The model wrote no code, so none was run.")
            )
        try:
            code = reply.code or read_program(reply.text)
            ran = (
                _run_solution(reply, code, turn)
                if turn.is_problem
                else _run_analysis(reply, code, turn)
            )
        except ReplyError as error:
            return Verdict.retry(str(error), ONE_PROGRAM)
        except CodeError as error:
            return code_error_verdict(error, turn, ONE_PROGRAM)
        if not ran.output and ran.result is None:
            wanted = "print the answer" if turn.is_problem else "publish or print its result"
            return Verdict.retry("The code gave nothing.", f"It must {wanted}. {ONE_PROGRAM}")
        return Verdict.accept(ran)


def _insists_on_prose(reply: Reply, turn: Turn) -> bool:
    """Return whether the model has answered in prose twice when asked for a program.

    Its answer is then accepted, for the critic to judge.
    """
    replies = [reply, *turn.disputed[-1:]]
    return len(replies) == 2 and all(r.text.strip() and "```" not in r.text for r in replies)


def code_error_verdict(error: CodeError, turn: Turn, form: str) -> Verdict:
    """Return a verdict that asks for the code to be fixed, in the reply format `form`.

    The error's details are withheld if they could reveal private or masked values.
    """
    is_withheld = turn.private or (turn.disclosure.masks and error.read_masked)
    message = error.without_detail if is_withheld else str(error)
    return Verdict.retry(f"The code failed: {message}", f"Correct it. {form}")


def _output(code: str, turn: Turn, access: DataAccess | None = None) -> str:
    from meadow_agents.sandbox.run import MAX_OUTPUT_CHARS, run_python

    names = {"query": access.query, "publish": access.publish} if access else {}
    ran = run_python(code, turn.options.python_timeout, turn.cancel, names)
    # A model that is used to a notebook ends with the value, and prints nothing.
    is_silent = not ran.output.strip() and not (access and access.published)
    if is_silent and ran.value is not None:
        return shorten(as_text(ran.value), MAX_OUTPUT_CHARS).strip()
    return ran.output.strip()


def _run_solution(reply: Reply, code: str, turn: Turn) -> Reply:
    plan = re.sub(r"\n\s*\n+", "\n", split_fences(reply.text)[1]).strip()
    summary = shorten(plan, 2_000) or "Runs this program."
    return Reply(reply.text, summary, code=code, output=_output(code, turn))


def _run_analysis(reply: Reply, code: str, turn: Turn) -> Reply:
    """Run a program that reads the data. Return a reply with its output and any published view."""
    workspace = turn.workspace
    finished = threading.Event()
    access = DataAccess(workspace, code, finished)
    try:
        require_no_token(code)
        output = _output(code, turn, access)
    except QueryError as error:
        raise ReplyError(str(error)) from None
    except CodeError as error:
        error.read_masked = access.read_masked
        raise
    finally:
        finished.set()
    findings = access.findings()
    if not access.queries:
        findings.append(Finding("constants_only", "warning", _NOT_FROM_DATA, _NOT_FROM_DATA))
    ran = with_description(reply, code, turn)
    summary = ran.summary or "Works it out in Python."
    checked = (sql for sql, head in access.queries.items() if head)
    provenance = replace(
        ran.provenance,
        reads=access.reads,
        queries=tuple(map(workspace.standalone, checked)),
        read_masked=access.read_masked,
    )
    ran = replace(
        ran,
        summary=summary,
        code=code,
        output=output,
        findings=tuple(findings),
        provenance=provenance,
    )
    held = access.hold_published()
    if held is None:
        return ran
    name = ran.labels.view_name or view_name_from(turn.task)
    view = workspace.define_view(
        name, held.select_all(workspace.dialect), summary, columns=held.columns
    )
    view = replace(view, made_from=access.reads)
    return replace(
        ran, result=with_units(Result(list(held.columns), list(held.rows))), views=(view,)
    )
