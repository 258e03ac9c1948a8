"""Show an analysis as text in which the user, or a capable model, says what varies."""

import re
from dataclasses import replace

from meadow_agents.analyses.saving import as_declared
from meadow_agents.llm.meter import Meter
from meadow_agents.llm.model import PromptPart
from meadow_agents.memory.analysis import Analysis
from meadow_agents.memory.file import EMPTY, Contents, parse, updated
from meadow_agents.prompting.disclosure import Disclosure
from meadow_agents.prompting.parsing.text import without_reasoning
from meadow_agents.prompting.resources import Resources
from meadow_data import MeadowError, QueryError
from meadow_data.analysis import Glance

_BLOCK = re.compile(r"^```\w*\n(.*)^```", re.DOTALL | re.MULTILINE)


def as_text(analysis: Analysis) -> str:
    """Return the analysis as TOML, without what Meadow recorded of the data."""
    shown = replace(analysis, headers=(), dated_by=(), is_latest=False, seen=Glance())
    return updated(EMPTY, Contents(defined=(shown,)))


def from_text(text: str) -> Analysis:
    analyses = parse(text, "The edited text").analyses
    if len(analyses) != 1:
        raise MeadowError("The text must hold exactly one analysis.")
    return analyses[0]


def declared_by_model(analysis: Analysis, resources: Resources, meter: Meter) -> str:
    """Return the analysis's text as a capable model rewrites it. Raises `MeadowError`.

    A text that fails the proof goes back once, with the reason. The second is returned unproved.
    """
    model = resources.models.get("sage")
    if model is None or resources.is_compact(model, meter.cancel):
        raise MeadowError("That takes a large model. Press e to say yourself what varies.")
    workspace = resources.workspace
    disclosure = Disclosure(workspace, False, resources.masks)
    prompt = [
        PromptPart("system", resources.prompts.fill("parameters")),
        PromptPart("user", f"```toml\n{as_text(analysis)}```"),
    ]

    def ask() -> str:
        reply = resources.client.ask("sage", model, disclosure.prompt(tuple(prompt), ""), meter)
        prompt.append(PromptPart("assistant", reply))
        block = _BLOCK.search(without_reasoning(reply))
        if block is None:
            raise MeadowError("The model's reply held no analysis. Press e to write it yourself.")
        return disclosure.reply(block[1])

    text = ask()
    try:
        with workspace.session(meter.cancel):
            as_declared(from_text(text), analysis, workspace)
    except MeadowError as error:
        # A database's error may quote a stored value.
        reason = "A query failed." if isinstance(error, QueryError) else str(error)
        prompt.append(PromptPart("user", f"{reason} Reply again, in full."))
        return ask()
    return text
