"""The tour: written replies, played through the real engine on the untidy sample."""

import sys
from dataclasses import replace
from typing import NamedTuple

from meadow_agents.llm.errors import ModelError
from meadow_agents.llm.model import Prompt
from meadow_agents.llm.replay import Replay
from meadow_agents.state.state import State
from meadow_tui.setup.settings import Settings

LABEL = "Replay: the replies were written beforehand, and no model is called."
QUESTION = "How much did each desk sell in 2025, and how many items?"
FEEDBACK = "leave out cancelled and refunded sales"

_PLAN = """Plan:
1. [sql] List the sales of 2025, each with the desk that handled it.
2. [sql] Total the value and the items of {step1} for each desk."""
_SALES = """```sql
SELECT s.doc_no, coalesce(d.name, 'No desk') AS desk, s.status, s.total
FROM sales s LEFT JOIN staff d ON d.badge = s.handled_by
WHERE s.sold_at >= '2025-01-01' AND s.sold_at < '2026-01-01'{}
```
View: sales_2025
Description: Lists the sales of 2025{}, with their desk."""
_THAT_STOOD = "\n  AND lower(trim(s.status)) NOT IN ('cancelled', 'refunded')"
_INFLATED = """```sql
SELECT desk, round(sum(total), 2) AS sold, sum(qty) AS items
FROM sales_2025 JOIN sale_lines ON sale_id = doc_no
GROUP BY desk ORDER BY sold DESC
```"""
_RIGHT = """```sql
WITH counted AS (SELECT sale_id, sum(qty) AS items FROM sale_lines GROUP BY sale_id)
SELECT desk, round(sum(total), 2) AS sold, sum(items) AS items
FROM sales_2025 LEFT JOIN counted ON sale_id = doc_no
GROUP BY desk ORDER BY sold DESC
```
View: sold_by_desk
Description: Totals each desk's sales, counting every sale once."""
_GRADE = "It leaves out both statuses in every spelling that 2025 has.\nScore: 9"


class Cue(NamedTuple):
    words: str
    """With {next} and the like for keys."""
    to_type: str = ""


def tour_settings(settings: Settings) -> Settings:
    """Nothing of it is cached, remembered or saved, and the user's options do not bend it."""
    pace = 0.02 if sys.stdout.isatty() else 0.0
    plain = Settings.from_options(
        sources=["sample:untidy"],
        replay=Replay("replay, no model", reply_to=_reply_to, seconds_a_word=pace),
        check_timeout=5,
        no_cache=True,
        no_memory=True,
        no_history=True,
    )
    return replace(plain, config=settings.config)


def _reply_to(prompt: Prompt) -> str:
    system = [part.content for part in prompt if part.role == "system"][-1]
    said = [part.content for part in prompt if part.role != "system"]
    asked, latest = said[0], said[-1]
    if f"# Question\n\n{QUESTION}" in asked:
        if system.startswith("You review") and _THAT_STOOD in latest and FEEDBACK in asked:
            return _GRADE
        if system.startswith("You answer") and len(said) == 1:
            return _PLAN
        if "# Your task: step 1" in asked and system.startswith("You write"):
            if len(said) == 1:
                return _SALES.format("", "")
            if f"The analyst says: {FEEDBACK}\n" in latest:
                return _SALES.format(_THAT_STOOD, " that stood")
        if "# Your task: step 2" in asked and system.startswith("You write"):
            if len(said) == 1:
                return _INFLATED
            if "is inflated" in latest:
                return _RIGHT
    raise ModelError(
        "This is a replay, and no reply was written for that. Type /setup for a model."
    )


def cue(state: State) -> Cue:
    """What to do next."""
    chat, need = state.active, state.need
    if not state.exchanges:
        return Cue("Press Enter to ask the question below.", QUESTION)
    if need == "plan":
        return Cue("Nothing runs until you approve the plan. Press {next}.")
    if chat and need == "step" and not state.current.feedback:
        return Cue(
            "Step 1 counts cancelled sales too. Press Enter to send this feedback.", FEEDBACK
        )
    if need == "step":
        return Cue("The step now allows for every spelling of the statuses. Press {next}.")
    if need == "answer" and state.current.question == QUESTION:
        return Cue(
            "A check caught a total that the join had inflated: see Branches. "
            "Try {chart} for a chart, or /setup to connect a model."
        )
    return Cue("Typed SQL works here. /setup connects a model, and /tour starts again.")
