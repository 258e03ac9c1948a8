"""Names are resolved where sqlglot's own qualify cannot. If it learns to, use that instead."""

import pytest
import sqlglot
from sqlglot import exp
from sqlglot.errors import OptimizeError
from sqlglot.optimizer.qualify import qualify

from meadow_data.connectors import Column, Schema, Table
from meadow_data.sql.scopes import Scopes

SCHEMA = Schema((Table("orders", (Column("id", "int"), Column("Status", "text"))),))


def qualified(sql):
    tree, schema = sqlglot.parse_one(sql, "sqlite"), {"orders": {"id": "int", "Status": "text"}}
    return qualify(tree, schema=schema, dialect="sqlite", validate_qualify_columns=False)


def scopes_of(sql):
    return Scopes(sqlglot.parse_one(sql, "sqlite"), SCHEMA, "sqlite")


@pytest.mark.parametrize("sql", ["SELECT o.staus FROM orders o", "SELECT o.rowid FROM orders o"])
def test_a_column_that_the_schema_lacks_still_has_its_table(sql):
    scopes = scopes_of(sql)
    assert scopes.source_of(scopes.tree.find(exp.Column)).name == "orders"
    with pytest.raises(OptimizeError):
        qualified(sql)


def test_a_cte_of_sqlite_may_read_a_later_one():
    sql = "WITH a AS (SELECT id FROM b), b AS (SELECT id FROM orders) SELECT id FROM a"
    scopes = scopes_of(sql)
    assert str(scopes.origin(scopes.tree.selects[0])) == "orders.id"
    assert not qualified(sql).ctes[0].find(exp.Column).table


def test_qualify_alters_names_and_text_in_double_quotes():
    written = qualified('SELECT id FROM orders WHERE Status = "Paid"').sql("sqlite")
    assert "Status" not in written and "Paid" not in written
