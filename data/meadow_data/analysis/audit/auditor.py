"""Run the audit's rules on some tables, counting at the source, and rank what they find."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby

from meadow_data.analysis.audit import cells, relations, whole_table
from meadow_data.analysis.audit.model import Audited, Fix, Problem, Suspicion
from meadow_data.analysis.metrics import Metrics
from meadow_data.errors import QueryError
from meadow_data.query.results import Result

_COUNTED_AT_ONCE = 100


@dataclass
class Audit:
    tables: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    """The gravest first."""
    fixes: dict[str, list[Fix]] = field(default_factory=dict)
    """What cleaning may change in each table."""
    unexamined: list[str] = field(default_factory=list)
    """What could not be looked for, as when a query ran out of time."""


def audit(names: Sequence[str], metrics: Metrics, run: Callable[[str, int], Result]) -> Audit:
    """Return what is wrong with these tables. `run` takes a query and the most rows to read."""
    found = Audit([*names])
    joins = [join for join in metrics.index.graph(names).joins if not join.doubtful]
    for name in names:
        audited = Audited(name, metrics, run)
        if audited.profile.problem:
            found.unexamined.append(f"anything in {name}")
        if not audited.profile.columns or not audited.count:
            continue
        with _noting_failure(found, f"faulty values in {name}"):
            _count(audited, [*cells.suspicions(audited), *relations.within_a_row(audited)], found)
        for rule in (whole_table.duplicates, whole_table.gaps, whole_table.far_values):
            with _noting_failure(found, f"{rule.__name__.replace('_', ' ')} in {name}"):
                found.problems += rule(audited)
        for join in joins:
            with _noting_failure(found, f"the join of {join.table} and {join.to_table}"):
                if join.table == name:
                    metrics.require_one_match(join)
                    _count(*relations.across(join, audited), found)
                if join.to_table == name:
                    _count(audited, relations.flags_against_events(join, audited), found)
    found.problems.sort(key=lambda problem: -problem.gravity)
    return found


@contextmanager
def _noting_failure(found: Audit, what: str) -> Iterator[None]:
    try:
        yield
    except QueryError:
        found.unexamined.append(what)


def _count(audited: Audited, suspicions: Iterable[Suspicion], found: Audit) -> None:
    """Count the rows of many suspicions in one pass, and keep those that have any."""
    for joined, group in groupby(suspicions, key=lambda suspicion: suspicion.joined):
        source = f"{audited.sql} {joined}".strip()
        listed = [*group]
        counts = count_rows(audited, source, [one.condition for one in listed])
        for suspicion, count in zip(listed, counts, strict=True):
            # An empty cell is worked out only by a rule that no row breaks.
            if suspicion.kind != "arithmetic" or not count:
                found.fixes.setdefault(audited.table.name, []).extend(suspicion.fixes)
            if 0 < count <= max(1, suspicion.most_share * audited.count):
                found.problems.append(
                    Problem(
                        suspicion.kind,
                        audited.table.name,
                        suspicion.columns,
                        count,
                        whole_table.counted(audited, count, suspicion.message),
                        audited.marked(f"SELECT t.* FROM {source} WHERE {suspicion.condition}"),
                        suspicion.weight * count / audited.count,
                    )
                )


def count_rows(audited: Audited, source: str, conditions: Sequence[str]) -> list[int]:
    """Return how many rows meet each condition."""
    counts: list[int] = []
    for start in range(0, len(conditions), _COUNTED_AT_ONCE):
        batch = conditions[start : start + _COUNTED_AT_ONCE]
        sums = ", ".join(f"sum(CASE WHEN {condition} THEN 1 ELSE 0 END)" for condition in batch)
        counts += (int(count or 0) for count in audited.rows(f"SELECT {sums} FROM {source}")[0])
    return counts
