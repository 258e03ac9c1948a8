"""Before a question is answered, have a capable model read the sheets that code is unsure of."""

from collections.abc import Iterator

from meadow_agents import events
from meadow_agents.builtin.agents.recall import replayable_entry
from meadow_agents.builtin.agents.sql import typed_sql
from meadow_agents.engine.sources import change_sources
from meadow_agents.engine.turn import Turn
from meadow_agents.llm.errors import ModelError
from meadow_agents.llm.model import PromptPart, Role
from meadow_agents.llm.progress import Notice
from meadow_agents.prompting.parsing.layout import parse_layout
from meadow_data.files import Disproved, Settled
from meadow_data.sheet_review import SheetReview

_MOST_SHEETS_A_QUESTION = 3


def read_doubtful_sheets(turn: Turn) -> Iterator[events.SourcesChanged]:
    """Yield an event for each sheet that is read again, among those that the question may need."""
    workspace = turn.workspace
    role = None if typed_sql(turn) or replayable_entry(turn) else _capable_role(turn)
    if role is None or turn.state.current.calls:
        return
    needed = workspace.context(turn.question).tables
    doubted = [name for name in needed if workspace.schema[name].has_doubtful_layout]
    for name in doubted[:_MOST_SHEETS_A_QUESTION]:
        table = workspace.schema.table(name)
        review = SheetReview.of(workspace, table) if table else None
        if review is None:
            continue
        try:
            settled = _ask(review, turn, role)
        except ModelError:
            return  # The doubt stands, and the question's own call says what is wrong.
        yield change_sources(workspace, workspace.opened.with_settled(settled), turn.state)


def _capable_role(turn: Turn) -> Role | None:
    """Return the first role that may be used now and has a capable model, or None."""
    roles: list[Role] = [turn.role] if turn.options.effort == "fast" else [turn.role, "sage"]
    return next((role for role in roles if turn.model(role) and not turn.is_compact(role)), None)


def _ask(review: SheetReview, turn: Turn, role: Role) -> tuple[Settled, ...]:
    model = turn.require_model(role).name
    name = review.table.name
    turn.meter.report(Notice(f"Asking {model} how {name} is laid out."))
    cells = PromptPart("user", review.cells(turn.disclosure.masks))
    tables = parse_layout(turn.send((PromptPart("system", turn.prompt("layout")), cells), role))
    try:
        settled = review.settled_as(tables, model)
        news = f"{name} is now read as {model} proposed, wherever the figures bear that out."
    except Disproved as reason:
        settled = review.settled_as_before(model)
        news = f"The layout that {model} proposed for {name} is not used: {reason}."
    turn.meter.report(Notice(news, lasting=True))
    return settled
