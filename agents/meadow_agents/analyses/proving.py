"""Prove that an analysis with parameters is the analysis that it was made from."""

import threading
from datetime import date

from meadow_agents.analyses.binding import Values, require_nothing_left
from meadow_agents.analyses.running import run_steps
from meadow_agents.memory.analysis import Analysis
from meadow_agents.options import Options
from meadow_data import MeadowError, Workspace


def require_same_rows(analysis: Analysis, original: Analysis, workspace: Workspace) -> None:
    """Raise `MeadowError` unless the saved values give the original's rows, and leave nothing.

    Code that comes out the same, letter for letter, need not be run.
    """
    for name, _ in analysis.parameters:
        require_nothing_left(analysis, name, workspace)
    both = [(one, Values.of(one, {}, date.today())) for one in (analysis, original)]
    code = [
        [values.in_step(step, workspace).code for step in one.steps if step.code]
        for one, values in both
    ]
    if code[0] == code[1]:
        return
    rows = []
    for one, values in both:
        answers = run_steps(one, values, workspace.sibling(), Options(), threading.Event())
        rows.append([(a.title, sorted(map(_cells, a.rows))) for a in answers if a.columns])
    saved = [cells for _, cells in rows[1]]
    for title, cells in rows[0]:
        if cells not in saved:
            raise MeadowError(f'With the saved values, "{title}" does not give the saved rows.')


def _cells(row: tuple[object, ...]) -> list[str]:
    """Floats are added up in no fixed order, so their last digits vary."""
    return [f"{cell:.9g}" if isinstance(cell, float) else str(cell) for cell in row]
