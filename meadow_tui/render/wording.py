"""Phrases that the app and the headless mode share."""

from collections import Counter
from collections.abc import Mapping, Sequence

from meadow_agents.history.folder import Summary
from meadow_agents.llm.model import Role, Usage
from meadow_agents.llm.progress import Counted, Read
from meadow_agents.llm.weights import Weights
from meadow_agents.memory.analysis import Analysis
from meadow_agents.memory.entry import Entry
from meadow_agents.memory.file import Named, latest
from meadow_agents.state.messages import STEP_REFERENCE, Grade, Reading, Tier
from meadow_data import Finding, Result, Workspace
from meadow_data.checks import FILE_WANTED, UNSURE
from meadow_data.common import plural, preview
from meadow_data.files import Settled
from meadow_data.sources import identity, title

EMPTY_MEMORY = "Nothing is remembered yet. Approve an answer in the app, and it is kept here."

_MODELS = {
    "swift": "first model",
    "sage": "larger model",
    "planner": "planning model",
    "feedback": "reviewing model",
}
_ORIGINS = {"memory": "from memory", "user": "from your own SQL"}


def row_count(result: Result, shown: int | None = None, end: str = "first") -> str:
    """Return a phrase such as "3 rows" or "first 20 of 500 rows"."""
    known = result.count
    shown = len(result.rows) if shown is None else min(shown, len(result.rows))
    if result.truncated:
        return f"first {shown:,} of more than {plural(known, 'row')}"
    if shown == known:
        return plural(known, "row")
    return f"{end} {shown:,} of {plural(known, 'row')}"


def assumption(text: str) -> str:
    return f"Assumed: {text}"


def finding(item: Finding, how_to_fix: str = "") -> str:
    """Return a finding's text after a label for its severity: Unsure, Warning or Note."""
    if item.rule == UNSURE:
        label = "? Unsure"
    else:
        label = "! Warning" if item.severity == "warning" else "Note"
    return f"{label}: {unlabelled_finding(item, how_to_fix)}"


def unlabelled_finding(finding: Finding, how_to_fix: str = "") -> str:
    """Return a finding's message and, if it has a fix, what the corrected query gives.

    `how_to_fix` follows that. Without it, the corrected query is shown in full.
    """
    if finding.rule == FILE_WANTED:
        how = how_to_fix or f"Add --output {finding.data[0]} to write it."
        return f"{finding.message} {how}"
    if not finding.fix:
        return finding.message
    ending = f". {how_to_fix}" if how_to_fix else f":\n{finding.fix}"
    return f"{finding.message} Corrected, it gives {finding.effect}{ending}"


def instruction(words: str) -> str:
    """Return a step's instruction with its references to other steps written as "step 2"."""
    return STEP_REFERENCE.sub(r"step \1", words)


def indexing(progress: tuple[int, int]) -> str:
    """Describe how far profiling has come, given the tables done and their total."""
    done, total = progress
    return f"examining tables, {done} of {total}" if done < total else "finding joins"


def usage(spent: Usage) -> str:
    """Return a line such as "3 calls · 1.2k tokens · $0.0040"."""
    calls = plural(spent.calls, "call")
    if spent.cached:
        calls += f" +{spent.cached} cached"
    token_count = spent.prompt_tokens + spent.completion_tokens
    tokens = f"{token_count / 1000:.1f}k tokens" if token_count >= 1000 else f"{token_count} tokens"
    cost = "cost n/a" if spent.cost is None else f"${spent.cost:.4f}"
    return " · ".join([calls, tokens, cost])


def usage_by_role(spent: Mapping[Role, Usage]) -> list[str]:
    return [f"{_MODELS[role]}: {usage(role_usage)}" for role, role_usage in spent.items()]


def author(tier: Tier | None, grade: Grade | None) -> str:
    """Say who gave a reply and its grade, as in "by the first model, graded 8/10"."""
    parts = []
    if tier:
        parts.append(_ORIGINS.get(tier) or f"by the {_MODELS[tier]}")
    if grade and grade.score:
        parts.append(f"graded {grade.score}/10")
    return ", ".join(parts)


def reading(number: int, candidate: Reading) -> str:
    """Return a numbered line for one interpretation of a question: its votes and its result."""
    reply = candidate.reply
    outcome = preview(reply.output, 80)
    if reply.result:
        first_row = ", ".join(
            preview(cell, 24) for row in reply.result.rows[:1] for cell in row[:4]
        )
        if len(reply.result.rows) == 1:
            outcome = first_row
        else:
            outcome = row_count(reply.result)
            if first_row:
                outcome += f": {first_row}; …"
    assumed = "".join(f" {assumption(item).rstrip('.')}." for item in reply.assumptions)
    summary = preview(" ".join(reply.summary.split()), 200)
    source = plural(candidate.votes, "vote") if candidate.votes else "suggested by the data"
    return f"{number}. ({source}) {summary}{assumed} → {outcome}"


def counted(progress: Counted) -> str:
    """Describe the progress of a long task, as a count or a percentage."""
    if isinstance(progress, Read):
        return f"model reading, {progress.done / max(progress.total, 1):.0%}"
    return f"{progress.done:,} of {progress.total:,} {progress.what}"


def standing(entry: Entry, workspace: Workspace, rules: Sequence[str]) -> str:
    """Say why a remembered answer is not replayed, or return "" if it is."""
    if misfit := entry.misfit(workspace):
        return f"Set aside: {misfit}"
    reason = entry.replay_rejection_reason(rules)
    return f"An example only: {reason}" if reason else ""


def misfit(named: Named, workspace: Workspace) -> str:
    """Say why a definition does not fit the open sources, or return "" if it does."""
    reason = "" if isinstance(named, Analysis) else workspace.semantic_layer.misfit(named)
    return f"Set aside: {reason}" if reason else ""


def count_by_kind(items: Sequence[Named]) -> str:
    """Count definitions and analyses by kind, as in "2 metrics, 1 join"."""
    kinds = Counter(named.kind_name for named in latest(items))
    return ", ".join(plural(count, kind).replace("siss", "ses") for kind, count in kinds.items())


def size(count: int) -> str:
    """Return a number of bytes in MB or GB."""
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def download_question(weights: Weights, count: int) -> str:
    """Return the question whether to download a model's file of `count` bytes."""
    return f"Download {weights.file} ({size(count)}) from {weights.repository} on Hugging Face?"


def saved_conversation(summary: Summary) -> str:
    """Return a line for a saved conversation: its time, sources and first question."""
    source = title(summary.sources)
    first, *later = summary.questions or ("",)
    more = f" (+{len(later)})" if later else ""
    words = preview(" ".join(first.split()), 70)
    return f"{summary.changed:%Y-%m-%d %H:%M}  {preview(source, 30)}  {words}{more}"


def rule_kept(replayed_before: int) -> str:
    """Confirm a new rule, and say how many approved answers it stops from being replayed."""
    message = "The rule is kept, for every question from now on."
    if not replayed_before:
        return message
    answers = plural(replayed_before, "approved answer")
    return f"{message} {answers} may break it, so each is asked afresh until you approve it again."


def sources_changed(before: Sequence[str], workspace: Workspace) -> str:
    """Say which sources were closed or opened since `before`, or that they were reloaded."""
    opened = [source for source in workspace.sources if source not in before]
    if closed := [source for source in before if source not in workspace.sources]:
        return f"Closed {title(closed)}."
    if not opened:
        return (
            "The data was read again. Views now show the new rows, but earlier answers and "
            "results from Python do not."
        )
    opened_identity = identity(opened)
    catalog = workspace.catalog
    tables = [
        table.name
        for table in catalog.schema.tables
        if catalog.home(table).source.known_as in opened_identity
    ]
    listed = ", ".join(tables[:6]) + (", …" if len(tables) > 6 else "")
    return f"Opened {title(opened)}: {listed or 'it has no tables'}."


def doubts_to_settle(doubts: Sequence[str], key: str) -> list[str]:
    """Return a line with the first doubt, how many more there are, and the key that settles it.

    The list is empty if there are no doubts.
    """
    if not doubts:
        return []
    if len(doubts) == 1:
        more = ""
    elif len(doubts) == 2:
        more = " There is 1 more."
    else:
        more = f" There are {len(doubts) - 1} more."
    return [f"{doubts[0]}{more} Type {key} to confirm or correct it."]


def settled(record: Settled) -> str:
    """Describe in a line what the user decided about how to read a file."""
    decisions = []
    for option, scope, value in record.choices:
        for_scope = f" for {scope}" if scope else ""
        decisions.append(f"{option.replace('_', ' ')} {value}{for_scope}")
    if record.accepted:
        decisions.append(f"{plural(len(record.accepted), 'note')} accepted")
    author = f", as {record.model} read it" if record.model else ""
    return f"{record.file}{author}: {'; '.join(decisions)}"
