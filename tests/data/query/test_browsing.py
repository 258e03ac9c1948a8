"""Sorting and filtering a view."""

import pytest

from meadow_data.query.browsing import Browsing

ROWS = """CREATE TABLE t (id INTEGER, seen TIMESTAMP, price TEXT, town TEXT);
INSERT INTO t VALUES (1, '2023-01-01 09:00:00', '9', 'São Paulo'),
  (2, '2024-01-01 00:00:00', '10', 'USA'),
  (3, '2024-02-01 12:00:00', '007', 'it''s 100% [a]'), (4, NULL, NULL, NULL);"""
VIEW = (
    "SELECT id, substr(CAST(seen AS TEXT), 1, 4) AS y, id / 2.0 AS half, seen, price, town FROM t"
)


@pytest.fixture
def ids(open_database, engine):
    workspace = open_database(engine, ROWS)
    workspace.views.put(view := workspace.define_view("v", VIEW))

    def of(change):
        browsing = change(Browsing(view, engine), workspace.run(VIEW).rows)
        return [row[0] for row in workspace.run(browsing.sql).rows]

    return of


@pytest.mark.parametrize(
    ("column", "typed", "expected"),
    [
        (1, "= 2024", [2, 3]),
        (1, "< 2024", [1]),
        (2, "> .5", [2, 3, 4]),
        (2, ">= +1e0", [2, 3, 4]),
        (2, "< 1,000", [1, 2, 3, 4]),
        (3, "= 2023-01-01", [1]),
        (3, "<= 2024-01", [1, 2]),
        (3, "IS NULL", [4]),
        (4, "> 8", [1, 2]),
        (4, "= 007", [3]),
        (5, '= "USA"', [2]),
        (0, "SÃO", [1]),
        (0, "'s 100% [", [3]),
        (0, "where id IN (1, 4) -- two", [1, 4]),
        (0, "", [1, 2, 3, 4]),
    ],
)
def test_a_filter_compares_as_the_column_is_stored(ids, engine, column, typed, expected):
    assert ids(lambda b, rows: b.filtered(typed, column, [r[column] for r in rows])) == expected


def test_sorting_goes_up_down_and_back_with_nulls_last(ids):
    assert ids(lambda b, _: b.sorted_by(3)) == [1, 2, 3, 4]
    assert ids(lambda b, _: b.sorted_by(3).sorted_by(3)) == [3, 2, 1, 4]
    assert ids(lambda b, _: b.sorted_by(5).sorted_by(5).sorted_by(5)) == [1, 2, 3, 4]
