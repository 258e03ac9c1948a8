"""Joins found with the foreign keys removed, against those that were declared."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from bench.figures.databases import copy_tables, databases_in, stored_tables
from meadow_data import Workspace

Link = frozenset[str]

# Given in the data set's own description; the database declares none.
_MISLEADING = [
    ("customers.cust_num", "demographics.cid"),
    ("orders.cust_ref", "customers.cust_num"),
    ("orders.order_num", "order_items.ord_ref"),
    ("suppliers.supp_id", "products.supplier_alt_id"),
    ("products.prod_id", "order_items.prod_num"),
]


def measure(data: Path, scratch: Path, verbose: bool) -> Iterator[str]:
    for name in ("spider-dev", "samples"):
        right = extra = missed = 0
        for database, path in databases_in(data / name).items():
            tables = stored_tables(path)
            bare = scratch / f"bare-{database}.sqlite"
            copy_tables(path, bare, {t.name: t.name for t in tables}, foreign_keys=False)
            true = {
                _link(table.name, key.columns, key.to_table, key.to_columns)
                for table in tables
                for key in table.foreign_keys
            }
            found = _found(bare)
            right += len(found & true)
            extra += len(found - true)
            missed += len(true - found)
            if verbose:
                yield from _differences(database, found, true)
        score = 2 * right / (2 * right + extra + missed)
        yield f"Join F1, {name}: {score:.3f} ({right} right, {extra} extra, {missed} missed)"

    found = _found(databases_in(data / "meadow-50")["sales_ambiguous_joins_example"])
    true = set(map(frozenset, _MISLEADING))
    if verbose:
        yield from _differences("meadow-50", found, true)
    yield f"Misleading database: {len(found & true)} of 5 joins, {len(found - true)} extra"


def _found(path: Path) -> set[Link]:
    with Workspace.open(path) as workspace:
        return {_link(j.table, j.columns, j.to_table, j.to_columns) for j in workspace.joins()}


def _link(table: str, columns: Iterable[str], to_table: str, to_columns: Iterable[str]) -> Link:
    return frozenset([f"{table}.{'+'.join(columns)}", f"{to_table}.{'+'.join(to_columns)}"])


def _differences(database: str, found: set[Link], true: set[Link]) -> Iterator[str]:
    for label, links in (("extra", found - true), ("missed", true - found)):
        yield from (f"  {label} in {database}: {' = '.join(sorted(link))}" for link in links)
