"""How often published predictions get a warning or a doubt, by the official verdict on each."""

import json
import statistics
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bench.figures.databases import PADDED_DATABASE, databases_in, spider_questions
from meadow_data import Finding, QueryError, Workspace
from meadow_data.checks.finding import DOUBT

_KNOWN_FAULTS = {
    "SELECT SUM(Invoice.Total) FROM Invoice JOIN InvoiceLine USING (InvoiceId)": "fan_out",
    "SELECT * FROM Customer WHERE Country = 'usa'": "unmatched_literal",
    "SELECT * FROM Employee WHERE EmployeeId NOT IN "
    "(SELECT ReportsTo FROM Employee)": "not_in_null",
    "SELECT * FROM Invoice WHERE InvoiceDate <= '2021-01-01'": "date_bound",
    "SELECT Country, count(*) FROM Customer GROUP BY 1 ORDER BY 2 DESC LIMIT 3": "tie_at_limit",
}
# Places in labelled.json of queries that are labelled right and, model-labelled, are not.
_MISLABELLED = {
    *(77, 120, 149, 218, 253, 256, 294, 299, 323),  # A join repeats what is counted or averaged.
    *(33, 280, 281, 329),  # Numbers are compared as text.
    310,  # The last condition applies to only one side of an OR.
}


class Case(NamedTuple):
    run: str
    database: str
    right: bool
    warnings: frozenset[str]
    """The rules that warn of it or doubt it."""
    unfinished: bool
    milliseconds: float


def measure(data: Path, scratch: Path, verbose: bool) -> Iterator[str]:
    workspaces = {name: Workspace.open(p) for name, p in databases_in(data / "spider-dev").items()}
    for workspace in workspaces.values():
        workspace.context("")
    cases = []
    for path in sorted((data / "spider-dev/predictions").glob("*.sql")):
        verdicts = json.loads(path.with_suffix(".verdicts.json").read_text())["official"]
        lines = path.read_text().splitlines()
        for item, sql, right in zip(spider_questions(data), lines, verdicts, strict=True):
            if item["db_id"] not in workspaces:
                continue
            workspace = workspaces[item["db_id"]]
            try:
                if not workspace.run(sql).rows and right:
                    continue
            except QueryError:
                continue
            started = time.perf_counter()
            findings = workspace.check(sql, question=item["question"])
            spent = 1000 * (time.perf_counter() - started)
            warned = _flags(findings)
            unfinished = any(finding.rule == "unchecked" for finding in findings)
            cases.append(
                Case(
                    path.stem,
                    item["db_id"],
                    right,
                    frozenset(f.rule for f in warned),
                    unfinished,
                    spent,
                )
            )
            if verbose and item["db_id"] != PADDED_DATABASE and ((right and warned) or unfinished):
                yield f"  {sql}\n    {(findings[-1] if unfinished else warned[0]).message}"
    yield from _summary(cases)

    yield from _labelled(data, verbose)
    chinook = Workspace.open(databases_in(data / "samples")["chinook"])
    found = sum(
        any(f.rule == rule and f.severity == "warning" for f in chinook.check(sql))
        for sql, rule in _KNOWN_FAULTS.items()
    )
    yield f"Known faults on Chinook: {found} of {len(_KNOWN_FAULTS)} get their warning"


def _flags(findings: Sequence[Finding]) -> list[Finding]:
    return [f for f in findings if f.severity == "warning" or f.rule == DOUBT]


def _labelled(data: Path, verbose: bool) -> Iterator[str]:
    """BIRD queries that people judged. Each question goes with its hint, as a model had it."""
    workspaces = {name: Workspace.open(p) for name, p in databases_in(data / "bird").items()}
    counts, rules = Counter[tuple[bool, bool]](), Counter[tuple[str, bool]]()
    shown, mislabelled = Counter[bool](), 0
    for place, item in enumerate(json.loads((data / "bird/labelled.json").read_text())):
        workspace, is_right = workspaces[item["db_id"]], item["right"]
        try:
            if not workspace.run(item["sql"]).rows:
                continue
        except QueryError:
            continue
        hint = f"\n\nHint: {item['evidence']}" if item["evidence"] else ""
        findings = workspace.check(item["sql"], question=item["question"] + hint)
        warned = _flags(findings)
        shown[is_right] += any(finding.rule != DOUBT for finding in warned)
        counts[is_right, bool(warned)] += 1
        mislabelled += bool(warned) and place in _MISLABELLED
        rules.update({(finding.rule, is_right) for finding in warned})
        if verbose and is_right == bool(warned):
            said = warned[0].message if warned else "No warning."
            asked = f"{item['question']} [{item['evidence']}]"
            yield f"  #{place} {asked}\n    {item['sql']}\n    {said}"
    for label, is_right in (("wrong", False), ("right", True)):
        hits, count = counts[is_right, True], counts[is_right, True] + counts[is_right, False]
        yield f"BIRD, labelled {label}, are flagged: {hits / count:.1%} ({hits} of {count})"
        yield f"  with a warning: {shown[is_right] / count:.1%} ({shown[is_right]})"
    alarms, count = (
        counts[True, True] - mislabelled,
        counts[True, True] + counts[True, False] - mislabelled,
    )
    yield f"  without the mislabelled: {alarms / count:.1%} ({alarms} of {count})"
    for rule in dict.fromkeys(rule for rule, _ in rules):
        yield f"  {rule}: {rules[rule, False]} wrong, {rules[rule, True]} right"


def _summary(cases: list[Case]) -> Iterator[str]:
    def share(label: str, chosen: list[Case]) -> str:
        flagged = sum(bool(case.warnings) for case in chosen)
        warned = sum(bool(case.warnings - {DOUBT}) for case in chosen)
        count = max(len(chosen), 1)
        return (
            f"{label} are flagged: {flagged / count:.1%} ({flagged} of {len(chosen)}); "
            f"with a warning: {warned / count:.1%} ({warned})"
        )

    apart = [case for case in cases if case.database == PADDED_DATABASE and case.right]
    cases = [case for case in cases if case.database != PADDED_DATABASE]
    wrong, right = ([case for case in cases if case.right == verdict] for verdict in (False, True))
    yield share("Wrong predictions that run", wrong)
    yield share("  those of GPT models", [case for case in wrong if "gpt" in case.run])
    yield share("Right predictions with rows", right)
    yield share(f"  apart, those on {PADDED_DATABASE}", apart)
    hits, alarms = (Counter(rule for c in part for rule in c.warnings) for part in (wrong, right))
    yield from (f"  {rule}: {hits[rule]} wrong, {alarms[rule]} right" for rule in hits | alarms)
    times = [case.milliseconds for case in cases]
    yield (
        f"Checks take {statistics.median(times):.0f} ms at the median and {max(times):.0f} ms at "
        f"most; {sum(case.unfinished for case in cases)} of {len(cases)} queries had one unfinished"
    )
