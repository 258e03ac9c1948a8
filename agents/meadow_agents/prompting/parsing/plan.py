"""Finding the steps in a planner's reply."""

import re
from collections.abc import Collection

from meadow_agents.prompting.parsing.text import (
    ReplyError,
    label_pattern,
    leading_label,
    split_fences,
)
from meadow_agents.state.messages import STEP_REFERENCE, Step

_NUMBERED = re.compile(r"[\s#*-]*(?:step\s*)?(\d{1,6})[.):][*\s]+(.*)", re.IGNORECASE)
_BRACKETED = re.compile(r"[*`]*\[`?([^\]`]+)`?\][*`:\s-]*(.*)")
_PREFIXED = re.compile(r"[*`]*([\w-]+)[*`]*\s*[:–—][*\s]*(.*)")
_HEADING = label_pattern("plan")


def announces_plan(text: str) -> bool:
    return any(_HEADING.fullmatch(f"{line.rstrip(':* ')}:") for line in text.splitlines())


def read_plan(text: str, agents: Collection[str]) -> tuple[Step, ...]:
    """No steps if the reply is not a plan."""
    try:
        fences, prose = split_fences(text)
    except ReplyError:
        return ()
    has_query = any("sql" in fence.label for fence in fences)
    items = _numbered_items(prose if has_query else re.sub(r"`{3,}\w*", "", text))
    named = [_agent_and_instruction(item, agents) for item in items]
    if has_query and (len(items) < 2 or not all(named)):
        return ()  # Numbered remarks about a query.
    if not any(named) and not (items and announces_plan(text)):
        return ()
    steps = []
    for number, parts in enumerate(named, 1):
        if parts is None:
            raise ReplyError(f"Step {number} does not begin with an agent's name in brackets.")
        agent, instruction = parts
        uses = dict.fromkeys(int(found) for found in STEP_REFERENCE.findall(instruction))
        steps.append(Step(agent, instruction, tuple(uses)))
    return tuple(steps)


def read_step(text: str, label: str, agents: Collection[str]) -> Step | None:
    """Read `Label: [agent] instruction`. Code below that line is the agent's first attempt."""
    if not (said := leading_label(text, label)):
        return None
    line, _, rest = said.partition("\n")
    agent, instruction = _agent_and_instruction(line.strip(), agents) or ("", "")
    if agent not in agents or not instruction.strip():
        raise ReplyError(
            f"After {label.capitalize()}: comes an agent's name in brackets, and what it is to do. "
            f"The agents are: {', '.join(agents)}."
        )
    return Step(agent, instruction, attempt=rest.strip() if f"```{agent}" in rest.lower() else None)


def _numbered_items(text: str) -> list[str]:
    items: list[str] = []
    margin, goes_on = None, False
    for line in text.splitlines():
        if heading := _HEADING.fullmatch(line):
            line = heading[1]
        indent = len(line) - len(line.lstrip())
        is_nested = margin is not None and indent > margin + 1
        if (found := _NUMBERED.fullmatch(line)) and not is_nested:
            items.append(found[2].strip())
            margin = indent if margin is None else margin
        elif line.strip() and (goes_on or is_nested):
            items[-1] += f" {line.strip()}"
        else:
            goes_on = False
            continue
        goes_on = True
    return items


def _agent_and_instruction(item: str, agents: Collection[str]) -> tuple[str, str] | None:
    known = {_loosely(name): name for name in agents}
    if found := _BRACKETED.fullmatch(item):
        return known.get(_loosely(found[1]), found[1]), found[2]
    if (found := _PREFIXED.fullmatch(item)) and _loosely(found[1]) in known:
        return known[_loosely(found[1])], found[2]
    return None


def _loosely(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())
