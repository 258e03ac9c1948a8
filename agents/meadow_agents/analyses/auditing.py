"""Audit or clean the data, and wrap what was found as a reply."""

from collections.abc import Sequence
from dataclasses import replace

from meadow_agents.analyses.explaining import exhibit_replies
from meadow_agents.prompting.parsing.lines import write_lines
from meadow_agents.state.messages import Provenance, Reply
from meadow_data import Workspace
from meadow_data.analysis import Audit, Exhibit, Problem
from meadow_data.common import plural, unmarked
from meadow_data.sql import literal, quote
from meadow_data.summaries import Conclusion, DataProblem, Evidence, Prose

_MOST_LISTED = 200
_MOST_SAID = 3
_LOOKED_FOR = (
    "duplicates, keys that match nothing, spellings, placeholders, gaps in time, impossible "
    "values, and rules that nearly all rows keep"
)


def audited(workspace: Workspace, tables: Sequence[str] = ()) -> Reply:
    """Return a reply whose rows are the problems, the gravest first. Raises `QueryError`."""
    with workspace.session():
        audit = workspace.methods.audit(tables)
        problems = audit.problems
        rows = [(one.table, one.rows, unmarked(one.message)) for one in problems[:_MOST_LISTED]]
        listing = _listing(workspace, "problems", ("Table", "Rows", "Problem"), rows)
        [reply] = exhibit_replies(workspace, [listing])
    scope = audit.tables[0] if len(audit.tables) == 1 else plural(len(audit.tables), "table")
    answer = f"No problem was found in {scope}."
    evidence: tuple[Evidence, ...] = ()
    if problems:
        lead = "" if len(audit.tables) == 1 else "In {}, "
        worst = (lead.format(one.table) + _after(lead, one) for one in problems[:_MOST_SAID])
        answer = f"Found {plural(len(problems), 'problem')} in {scope}. {' '.join(worst)}"
        evidence = (
            Evidence(Prose("Those that could move a figure most come first."), reply.views[0].name),
        )
    conclusion = Conclusion(Prose(answer), evidence, (), _limits(audit), problems=_stored(problems))
    provenance = Provenance(
        is_by_code=True,
        method="audit",
        method_request=write_lines({"tables": ", ".join(tables) or "all"}),
        row_queries=tuple(problem.sql for problem in problems[:_MOST_LISTED]),
    )
    return replace(reply, conclusion=conclusion, provenance=provenance)


def cleaned(workspace: Workspace, table: str) -> Reply:
    """Return a reply whose view is the cleaned table, with a log. Raises `QueryError`."""
    with workspace.session():
        cleaning, audit = workspace.methods.clean(table)
        [name] = audit.tables
        result = workspace.run(cleaning.sql, max_rows=1_000)
        changes = [(one.column, one.cells, one.words) for one in cleaning.changes]
        left = [(one.table, one.rows, unmarked(one.message)) for one in cleaning.remaining]
        view, log, remaining = exhibit_replies(
            workspace,
            [
                Exhibit(f"{name} clean", f"{name}, cleaned.", cleaning.sql, result, "none"),
                _listing(workspace, "changes", ("Column", "Cells", "Change"), changes),
                _listing(workspace, "remaining", ("Table", "Rows", "Problem"), left),
            ],
        )
    cells = plural(sum(change.cells for change in cleaning.changes), "cell")
    copies = f", and {plural(cleaning.copies, 'copied row')} left out" if cleaning.copies else ""
    verb = "remains" if len(left) == 1 else "remain"
    answer = (
        f"The view {view.views[0].name} is {name} with {cells} changed{copies}. "
        f"{plural(len(left), 'problem')} {verb}. Your data is not touched."
    )
    points = (
        ("These cells were changed.", log, changes),
        ("These remain, since only you can say what is right.", remaining, left),
    )
    evidence = tuple(Evidence(Prose(said), one.views[0].name) for said, one, rows in points if rows)
    conclusion = Conclusion(
        Prose(answer), evidence, (), _limits(audit), problems=_stored(cleaning.remaining)
    )
    provenance = Provenance(
        is_by_code=True, method="audit", method_request=write_lines({"clean": name})
    )
    exhibits = tuple(reply for _, reply, rows in points if rows)
    return replace(view, conclusion=conclusion, exhibits=exhibits, provenance=provenance)


def _after(lead: str, problem: Problem) -> str:
    message = unmarked(problem.message)
    return message[0].lower() + message[1:] if lead and message.startswith("There") else message


def _limits(audit: Audit) -> tuple[Prose, ...]:
    limits = [f"Whether anything else is wrong. It looked for {_LOOKED_FOR}."]
    if audit.unexamined:
        limits.append(f"What could not be examined: {', '.join(dict.fromkeys(audit.unexamined))}.")
    return tuple(map(Prose, limits))


def _stored(problems: Sequence[Problem]) -> tuple[DataProblem, ...]:
    return tuple(
        DataProblem(p.table, p.columns, p.rows, unmarked(p.message), p.sql) for p in problems
    )


def _listing(
    workspace: Workspace, name: str, headings: Sequence[str], rows: Sequence[tuple[str, int, str]]
) -> Exhibit:
    """Return rows of a name, a count and a sentence as a query, so that they are a view too."""
    dialect = workspace.dialect
    selects = [
        f"SELECT {place} AS place, {literal(label, dialect)} AS label, {count} AS n, "
        f"{literal(said, dialect)} AS said"
        for place, (label, count, said) in enumerate(rows or [("", 0, "")])
    ]
    pairs = zip(("label", "n", "said"), headings, strict=True)
    cells = ", ".join(f"{own} AS {quote(heading, dialect)}" for own, heading in pairs)
    listed = "\nUNION ALL ".join(selects)
    sql = workspace.catalog.marked(
        f"SELECT {cells} FROM (\n{listed}\n) AS listed WHERE n > 0 ORDER BY place", dialect
    )
    return Exhibit(name, f"{name.capitalize()}.", sql, workspace.run(sql), "none")
