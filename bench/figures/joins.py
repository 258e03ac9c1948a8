"""Joins found with the foreign keys removed, against those that were declared."""

import subprocess
import sys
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
# From the specification, section 1.4.2.
_TPCH = [
    ("nation.n_regionkey", "region.r_regionkey"),
    ("supplier.s_nationkey", "nation.n_nationkey"),
    ("customer.c_nationkey", "nation.n_nationkey"),
    ("partsupp.ps_partkey", "part.p_partkey"),
    ("partsupp.ps_suppkey", "supplier.s_suppkey"),
    ("orders.o_custkey", "customer.c_custkey"),
    ("lineitem.l_orderkey", "orders.o_orderkey"),
    ("lineitem.l_partkey", "part.p_partkey"),
    ("lineitem.l_suppkey", "supplier.s_suppkey"),
    ("lineitem.l_partkey+l_suppkey", "partsupp.ps_partkey+ps_suppkey"),
]


def measure(data: Path, scratch: Path, verbose: bool) -> Iterator[str]:
    totals = [0, 0, 0]
    for name in ("spider-dev", "samples", "bird", "TPC-H"):
        right = extra = missed = 0
        for database, bare, true in (
            _tpch(scratch) if name == "TPC-H" else _bare(data / name, scratch)
        ):
            found = _found(bare)
            right += len(found & true)
            extra += len(found - true)
            missed += len(true - found)
            if verbose:
                yield from _differences(database, found, true)
        score = 2 * right / (2 * right + extra + missed)
        yield f"Join F1, {name}: {score:.3f} ({right} right, {extra} extra, {missed} missed)"
        totals = [sum(pair) for pair in zip(totals, (right, extra, missed), strict=True)]
    right, extra, missed = totals
    yield f"All: precision {right / (right + extra):.3f}, recall {right / (right + missed):.3f}"

    found = _found(databases_in(data / "meadow-50")["sales_ambiguous_joins_example"])
    true = set(map(frozenset, _MISLEADING))
    if verbose:
        yield from _differences("meadow-50", found, true)
    yield f"Misleading database: {len(found & true)} of 5 joins, {len(found - true)} extra"


def _bare(folder: Path, scratch: Path) -> Iterator[tuple[str, Path, set[Link]]]:
    for database, path in databases_in(folder).items():
        tables = stored_tables(path)
        bare = scratch / f"bare-{database}.sqlite"
        copy_tables(path, bare, {t.name: t.name for t in tables}, foreign_keys=False)
        keys = ((table.name, key) for table in tables for key in table.foreign_keys)
        yield database, bare, {_link(n, k.columns, k.to_table, k.to_columns) for n, k in keys}


def _tpch(scratch: Path) -> Iterator[tuple[str, Path, set[Link]]]:
    folder, program = scratch / "tpch", Path(sys.executable).with_name("tpchgen-cli")
    command = [str(program), "parquet", "-s", "0.01", "--output-dir", str(folder)]
    subprocess.run(command, check=True, capture_output=True)
    yield "tpch", folder, set(map(frozenset, _TPCH))


def _found(path: Path) -> set[Link]:
    with Workspace.open(path) as workspace:
        return {_link(j.table, j.columns, j.to_table, j.to_columns) for j in workspace.joins()}


def _link(table: str, columns: Iterable[str], to_table: str, to_columns: Iterable[str]) -> Link:
    return frozenset([f"{table}.{'+'.join(columns)}", f"{to_table}.{'+'.join(to_columns)}"])


def _differences(database: str, found: set[Link], true: set[Link]) -> Iterator[str]:
    for label, links in (("extra", found - true), ("missed", true - found)):
        yield from (f"  {label} in {database}: {' = '.join(sorted(link))}" for link in links)
