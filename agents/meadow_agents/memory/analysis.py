"""The stored form of a saved analysis: a document whose steps can be run again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from meadow_agents.memory.entry import FORMAT_VERSION
from meadow_data.analysis import Glance

Value = str | int | float

KINDS = ("sql", "python", "why", "audit", "forecast")


@dataclass(frozen=True)
class SavedStep:
    name: str = ""
    """The name by which later steps refer to this step's result."""
    question: str = ""
    """The question that the step answers. It is empty for an intermediate step."""
    sql: str = ""
    python: str = ""
    chart: str = ""
    why: str = ""
    """The labelled lines for that method, as are `audit` and `forecast`."""
    audit: str = ""
    forecast: str = ""
    text: str = ""
    """The user's own words, which stand above the result. A step may have nothing else."""
    assumptions: tuple[str, ...] = ()

    @property
    def kinds(self) -> list[str]:
        """Return the kinds of code that it has. A valid step has at most one."""
        return [kind for kind in KINDS if getattr(self, kind)]

    @property
    def code(self) -> str:
        return "".join(getattr(self, kind) for kind in KINDS)

    @property
    def method(self) -> str:
        return next((kind for kind in self.kinds if kind not in ("sql", "python")), "")

    @property
    def is_shown(self) -> bool:
        return bool(self.question or self.text)

    def with_code(self, change: Callable[[str], str]) -> "SavedStep":
        changed: dict[str, Any] = {kind: change(getattr(self, kind)) for kind in self.kinds}
        return replace(self, **changed)


@dataclass(frozen=True)
class Analysis:
    kind_name: ClassVar[str] = "analysis"

    name: str
    steps: tuple[SavedStep, ...]
    parameters: tuple[tuple[str, Value], ...] = ()
    time_zone: str = ""
    """The time zone in which its days begin, if it reads times that have a zone."""
    format: int = FORMAT_VERSION
    """The format version of the memory file in which it was first stored."""
    title: str = ""
    withheld: tuple[tuple[str, str], ...] = ()
    """Each parameter that could not be proved, with the reason."""
    fixed: tuple[str, ...] = ()
    """Texts in the code that the user says are to stay, whatever the parameters are."""
    headers: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """The columns of each file's table that it reads, by which a later file is known."""
    dated_by: tuple[str, ...] = ()
    """The table and the column that its period is of."""
    is_latest: bool = False
    """Unless it is set, the period is the last one in that column."""
    seen: Glance = Glance()  # noqa: RUF009
    """How the period's rows looked when it was saved."""

    @property
    def key(self) -> str:
        return self.name.lower()

    @property
    def about(self) -> str:
        """Return the questions that its steps answer, as one text."""
        return " ".join(step.question for step in self.steps if step.question)

    @property
    def defaults(self) -> str:
        """Return the parameters' default values, as "name=value, name=value"."""
        return ", ".join(f"{name}={value}" for name, value in self.parameters)

    @property
    def remarks(self) -> list[str]:
        """Return what whoever saves it should know of its parameters."""
        lines = [f"Its parameters: {self.defaults}." if self.parameters else "It has no parameter."]
        if self.is_latest:
            lines.append(f"Unless it is set, the period is the last one in {self.dated_by[1]}.")
        return lines + [
            f"{name} cannot be changed in a later run: {reason}." for name, reason in self.withheld
        ]

    def __str__(self) -> str:
        return f"{self.name}: {self.about}" + (f" ({self.defaults})" if self.parameters else "")
