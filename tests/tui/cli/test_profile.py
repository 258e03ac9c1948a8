import csv
import io

from tests.scripted import fenced


def test_the_report_names_formats_placeholders_keys_and_joins(meadow):
    done = meadow("profile", "sample:untidy")
    assert done.status == 0
    for said in ("clients: 240 rows", "DD/MM/YYYY", "placeholder -1", "mixed case", "6 joins"):
        assert said in done.out
    assert "sales.client_id = clients.acct_no" in done.out


def test_json_for_one_table(meadow, shop_file):
    found = meadow("profile", shop_file, "--table", "ORDERS", "--format", "json").json
    [orders] = found["tables"]
    assert (orders["name"], orders["rows"], orders["sampled"]) == ("orders", 4, False)
    column = orders["columns"][1]
    assert (column["name"], column["distinct"], column["max"]) == ("customer_id", 3, 3)
    assert column["common"][0] == {"value": 1, "count": 2}
    assert found["joins"][0]["to_table"] == "customers"


def test_the_other_formats(meadow, shop_file):
    rows = csv.DictReader(io.StringIO(meadow("profile", shop_file, "--format", "csv").out))
    assert [row["name"] for row in rows if row["table"] == "customers"] == ["id", "name", "country"]
    assert "## orders: 4 rows" in meadow("profile", shop_file, "--format", "markdown").out


def test_an_unknown_table_is_wrong_usage(meadow, shop_file):
    done = meadow("profile", shop_file, "--table", "nope")
    assert (done.status, done.out) == (2, "")


def test_meadow_sql_shows_findings_and_checks_in_every_format(meadow, shop_file):
    sql = "SELECT sum(abs(c.id)) FROM customers c JOIN orders o ON o.customer_id = c.id"
    found = meadow("sql", shop_file, sql, "--format", "json").json
    assert (found["confirmed"], found["findings"][0]["rule"]) == (False, "fan_out")
    assert {"rule": "join_keys", "status": "passed"} in found["checks"]
    assert "! Warning: SUM(ABS(c.id)) is inflated" in meadow("sql", shop_file, sql).out
    streamed = meadow("sql", shop_file, sql, "--format", "csv", "--strict")
    assert (streamed.status, streamed.out) == (1, "sum(abs(c.id))\n7\n")
    assert "is inflated" in streamed.err


def test_the_private_flag(meadow, shop_file, server):
    server.will_say(fenced("SELECT name FROM customers"))
    done = meadow(shop_file, *server.flags(), "--auto-advance", "--private", stdin="Who?")
    assert "Acme" in done.out
    assert "Acme" not in server.requests[0].text
