"""A file such as 2024.csv gives a table whose name a model often leaves bare."""

import pytest

from meadow_data import QueryError, Workspace


def test_a_table_named_by_a_number_is_quoted_and_the_number_is_not(tmp_path):
    (tmp_path / "2024.csv").write_text("year,units sold\n2024,5\n2023,7\n")
    workspace = Workspace.open(tmp_path / "2024.csv")
    sql = "SELECT 2024.year, units sold FROM 2024 WHERE year = 2024"
    with pytest.raises(QueryError) as failure:
        workspace.run(sql)
    mended = workspace.queries.mend(sql, failure.value, max_rows=10)
    assert workspace.run(mended.sql).rows == [(2024, 5)]
