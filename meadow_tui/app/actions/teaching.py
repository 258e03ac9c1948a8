"""Actions that save something from the conversation to memory: a rule, metric or analysis."""

import asyncio
import re
from dataclasses import replace

from textual.app import App

from meadow_data import MeadowError
from meadow_data.knowledge import Metric
from meadow_tui.app import hints, look
from meadow_tui.app.actions.save import require_memory
from meadow_tui.app.dialogs.basic import ask
from meadow_tui.app.dialogs.form import Field, Form, Job
from meadow_tui.app.engine import Engine
from meadow_tui.render.wording import rule_kept

_METRIC_HELP = (
    "It will be computed this way for everyone who shares this memory. Remove any filter that "
    "was only for this question."
)


def do_keep(app: App[None], engine: Engine) -> None:
    """Save the user's last feedback as a rule."""
    rule = hints.lasting_feedback(engine.scene)
    if not rule:
        raise MeadowError(
            "None of your feedback on this question can be kept as a rule. Type /rule to write one."
        )
    look.note(app, rule_kept(require_memory(engine).add_rule(rule)))
    engine.kept_feedback = rule
    engine.follow()


async def do_metric(app: App[None], engine: Engine, words: str) -> None:
    """Open a form that defines a metric from the answer's SQL. `words` suggests its name."""
    engine.require_idle()
    memory = require_memory(engine)
    workspace = engine.conversation.workspace
    answer = engine.conversation.answer
    if answer is None or answer.status != "ok" or not answer.sql or answer.code:
        raise MeadowError(
            "A metric is made from an answer that came from SQL. Ask for the figure first."
        )
    draft = await asyncio.to_thread(workspace.queries.as_metric, answer.sql, words.strip())
    name = "_".join(re.findall(r"[^\W_]+", draft.name)) if " " in draft.name else draft.name
    draft = replace(draft, name=name, description=hints.lasting_feedback(engine.scene))
    attributes = ("name", "table", "measure", "where", "time", "description")

    def define(job: Job) -> Metric:
        metric = Metric(**dict(zip(attributes, job.texts, strict=True)))
        if not re.fullmatch(r"[^\W\d]\w*", metric.name):
            raise MeadowError("Give it a name of letters, digits and _, such as net_revenue.")
        if workspace.semantic_layer.definitions.metric(metric.name) and not job.ticks[0]:
            raise MeadowError(f"{metric.name} is defined already. Tick the box, or rename this.")
        with workspace.session(job.cancel):
            workspace.queries.dry_run(workspace.semantic_layer.sql_of(metric))
        memory.define(metric)
        return metric

    fields = [Field(attribute.capitalize(), getattr(draft, attribute)) for attribute in attributes]
    fields.append(Field("Replace a metric of that name", False))
    if metric := await ask(app, Form("Make a metric", _METRIC_HELP, fields, define, "keeps it")):
        engine.kept_feedback = draft.description
        look.note(app, f"Kept: {metric}")
        engine.follow()


async def do_save(app: App[None], engine: Engine, words: str) -> None:
    """Open the dialog that saves the conversation's answers as an analysis to run again."""
    from meadow_agents.analyses.saving import parts_of
    from meadow_tui.app.dialogs.composer import Composer

    engine.require_idle()
    memory = require_memory(engine)
    parts = parts_of(engine.scene.state)
    composer = Composer(words.strip(), parts, memory, engine.conversation, engine.settings)
    if message := await ask(app, composer):
        look.note(app, message)
