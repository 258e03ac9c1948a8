import pytest
import sqlglot

from meadow_data.sql.names import literal


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgres", "trino", "mysql", "bigquery"])
@pytest.mark.parametrize("text", ["a\\", "\\' OR 1=1 --", "it's", "two\nlines", "\\n", ""])
def test_a_literal_is_read_back_as_the_same_text(dialect, text):
    [value] = sqlglot.parse_one(f"SELECT {literal(text, dialect)}", read=dialect).selects
    assert value.is_string and value.name == text
