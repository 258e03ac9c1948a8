"""Phrases that the app and the headless mode share."""

from collections.abc import Sequence

from meadow_agents.llm.model import Usage
from meadow_agents.messages import STEP_REFERENCE
from meadow_data import Finding, Result
from meadow_data.checks import Check


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def row_count(result: Result, shown: int | None = None) -> str:
    known = len(result.rows)
    shown = known if shown is None else min(shown, known)
    if result.truncated:
        return f"first {shown:,} of more than {plural(known, 'row')}"
    return plural(known, "row") if shown == known else f"first {shown:,} of {plural(known, 'row')}"


def assumption(text: str) -> str:
    return f"Assumed: {text}"


def finding(found: Finding) -> str:
    return f"{'! Warning' if found.severity == 'warning' else 'Note'}: {found.message}"


def checks(outcomes: Sequence[Check]) -> list[str]:
    """A line that names those that passed. The others speak through their findings."""
    passed = [check.rule.replace("_", " ") for check in outcomes if check.status == "passed"]
    return [f"✓ Checks passed: {', '.join(passed)}"] if passed else []


def instruction(words: str) -> str:
    return STEP_REFERENCE.sub(r"step \1", words)


def indexing(progress: tuple[int, int]) -> str:
    done, total = progress
    return f"profiling {done}/{total}" if done < total else "finding joins"


def usage(spent: Usage) -> str:
    tokens = spent.prompt_tokens + spent.completion_tokens
    return " · ".join(
        [
            plural(spent.calls, "call") + (f" +{spent.cached} cached" if spent.cached else ""),
            f"{tokens / 1000:.1f}k tokens" if tokens >= 1000 else f"{tokens} tokens",
            "cost n/a" if spent.cost is None else f"${spent.cost:.4f}",
        ]
    )
