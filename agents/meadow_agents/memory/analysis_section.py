"""Read and write the memory file's saved analyses. The reader raises `ValueError`."""

from collections.abc import Iterator, Sequence
from typing import Any

from meadow_agents.memory.analysis import KINDS, Analysis, SavedStep
from meadow_agents.memory.entry import FORMAT_VERSION
from meadow_agents.memory.sections import (
    Table,
    array_of_tables,
    format_of,
    named_tables,
    nonempty_fields,
    require_known,
    texts_in,
)
from meadow_data.analysis import Glance

_STEP_TEXTS = ("name", "question", "text", *KINDS, "chart")
_PARTS = ("title", "time_zone", "format", "fixed", "parameters", "withheld", "steps", "data")


def read_analyses(document: Table) -> Iterator[Analysis]:
    for name, section in named_tables(document, "analyses"):
        label = f"the analysis {name}"
        require_known(section, _PARTS, label)
        steps = [_step(one, label) for one in array_of_tables(section, "steps", f"step of {label}")]
        if not any(step.code for step in steps):
            raise ValueError(f"{label} needs steps, each with one of: {', '.join(KINDS)}.")
        defaults = section.get("parameters", {})
        if not isinstance(defaults, dict):
            raise ValueError(f"the parameters of {label} must each be NAME = VALUE.")
        values = {
            key: value if type(value) in (int, float) else str(value)
            for key, value in defaults.items()
        }
        words = texts_in({key: section.get(key, "") for key in ("title", "time_zone")}, label)
        yield Analysis(
            name,
            tuple(steps),
            tuple(values.items()),
            words["time_zone"],
            format_of(section, document, label),
            words["title"],
            tuple(texts_in(section.get("withheld", {}), f"withheld in {label}").items()),
            _list(section.get("fixed", []), f"fixed in {label}"),
            **_data(section.get("data", {}), f"the data of {label}"),
        )


def _step(table: Table, analysis: str) -> SavedStep:
    label = f"a step of {analysis}"
    require_known(table, [*_STEP_TEXTS, "assumptions"], label)
    texts = texts_in({key: table[key] for key in _STEP_TEXTS if key in table}, label)
    step = SavedStep(**texts, assumptions=_list(table.get("assumptions", []), label))
    if step.kinds[1:] or not (step.code or step.is_shown):
        raise ValueError(f"{label} needs text, or just one of: {', '.join(KINDS)}.")
    return step


def _list(value: object, label: str) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(text, str) for text in value):
        raise ValueError(f"{label} needs a list of texts in quotes.")
    return tuple(value)


def _data(table: Any, label: str) -> dict[str, Any]:
    """Read what Meadow recorded of the data. Nobody writes this by hand."""
    try:
        require_known(table, ["headers", "dated_by", "latest", "seen"], label)
        seen = table.get("seen", {})
        dated_by = _list(table.get("dated_by", []), label)
        if len(dated_by) not in (0, 2):
            raise TypeError
        return {
            "headers": _lists(table.get("headers", {}), label),
            "dated_by": dated_by,
            "is_latest": bool(dated_by) and table.get("latest") is True,
            "seen": Glance(
                int(seen.get("rows", 0)),
                float(seen.get("days", 0)),
                tuple((name, float(size)) for name, size in seen.get("sizes", {}).items()),
                _lists(seen.get("labels", {}), label),
            ),
        }
    except (AttributeError, TypeError):
        raise ValueError(f"{label} is damaged. Delete that part, or save it again.") from None


def _lists(table: Table, label: str) -> tuple[tuple[str, tuple[str, ...]], ...]:
    return tuple((name, _list(values, label)) for name, values in table.items())


def analyses_as_toml(analyses: Sequence[Analysis]) -> Table:
    return {analysis.name: _as_table(analysis) for analysis in analyses}


def _as_table(analysis: Analysis) -> Table:
    seen = analysis.seen
    glance = {"rows": seen.rows, "days": seen.days, "sizes": dict(seen.sizes)}
    data = {
        "dated_by": [*analysis.dated_by],
        "latest": analysis.is_latest,
        "headers": {name: [*header] for name, header in analysis.headers},
        "seen": _nonempty(glance | {"labels": {name: [*own] for name, own in seen.labels}}),
    }
    steps = [
        _nonempty(nonempty_fields(step, _STEP_TEXTS) | {"assumptions": [*step.assumptions]})
        for step in analysis.steps
    ]
    return _nonempty(
        {
            "title": analysis.title,
            "time_zone": analysis.time_zone,
            "format": analysis.format if analysis.format < FORMAT_VERSION else 0,
            "fixed": [*analysis.fixed],
            "parameters": dict(analysis.parameters),
            "withheld": dict(analysis.withheld),
            "steps": steps,
            "data": _nonempty(data),
        }
    )


def _nonempty(table: Table) -> Table:
    return {key: value for key, value in table.items() if value}
