"""No secret or personal identifier reaches a model. Every model reply here is scripted."""

import json
import re
import shutil
from pathlib import Path

import pytest

from meadow_agents import Conversation, Model
from meadow_agents.memory.entry import Entry
from meadow_agents.memory.store import Memory
from meadow_data import QueryError, Workspace
from meadow_data.knowledge.definitions.model import Masking
from meadow_tui.mcp.tools import Tools
from meadow_tui.setup.settings import Settings
from tests.scripted import fenced, plan, program

PAYROLL = """
CREATE TABLE employees (id INTEGER PRIMARY KEY, name TEXT, city TEXT, salary INTEGER, email TEXT,
  home_address TEXT, date_of_birth DATE, national_id TEXT, c7 TEXT, c8 BIGINT, pin INTEGER,
  password_hash TEXT, diagnosis TEXT, remarks TEXT);
INSERT INTO employees VALUES
  (1, 'Ann Ash', 'Leeds', 410, 'zqann@post.example', '12 O''Zqay Mews', '1971-03-29', 'ZQ-1',
   'GB82WEST12345698765432', 4111111111111111, 7391, 'zqhunter', 'asthma',
   'Ring +44 20 7946 0958.'),
  (2, 'Bo Birch', 'York', 520, 'ZQbo@post.example', '7 Zqelm Walk', '1964-11-23', 'ZQ-2',
   'DE89370400440532013000', 5555555555554444, 8462, 'zqsesame', 'gout', 'or zqbo@home.example'),
  (3, 'Cy Cedar', 'York', 520, 'zqcy@post.example', '7 ZQELM WALK', '1982-07-17', 'ZQ-3',
   'NL91ABNA0417164300', 4012888888881881, 9573, 'zqopen', 'gout', NULL);
CREATE TABLE orders (id INTEGER PRIMARY KEY, employee_id INTEGER, amount INTEGER, status TEXT);
INSERT INTO orders VALUES (1, 1, 10, 'paid'), (2, 1, 20, 'paid'), (3, 2, 5, 'open');
CREATE VIEW badges AS SELECT id, upper(substr(email, 1, 4)) AS tag FROM employees;
"""
PLANTED = re.compile(
    r"(?i)zq|1971-03|1964(?:-|, )11|1982-07|WEST1234|370400|ABNA|411111|555555|401288|7946 0"
    r"|(?<![\w:])(?:7391|8462|9573)\b|nnaqz"
)
BAD_CAST = {"sqlite": "json_extract('{}', upper(email))", "duckdb": "CAST(upper(email) AS INT)"}


@pytest.fixture
def payroll(open_database, engine):
    with open_database(engine, PAYROLL) as workspace:
        yield workspace


def shown(workspace, sql):
    """The rows as a model gets them."""
    result = workspace.run(sql)
    labels = workspace.knowledge.masker.labels(sql, result)
    return [workspace.knowledge.masker.row(row, labels) for row in result.rows]


@pytest.mark.parametrize("style", ["full", "compact"])
def test_a_table_about_people_gives_values_only_when_it_is_needed(payroll, server, style):
    talk = Conversation(payroll, server.model(prompt_style=style))
    server.always_says(fenced("SELECT count(*) FROM orders"))
    assert talk.ask("How many orders are paid?").rows == [(3,)]
    assert "'paid'" in server.all_sent
    assert not re.search("gout|asthma|Leeds|Birch|520", server.all_sent)
    talk.ask("How many employees are there in each city?")
    assert "Leeds" in server.all_sent
    assert not PLANTED.findall(server.all_sent)


def test_nothing_planted_is_sent_over_a_whole_conversation(payroll, engine, server):
    talk = Conversation(payroll, server.model())
    talk.memory.remember(
        Entry("Whose employees?", "SELECT id FROM employees WHERE national_id = 'ZQ-9'")
    )
    read = "rows = query('SELECT * FROM employees')\n"
    server.will_say(
        "```probe\nSELECT * FROM employees\n```\nNeed tables: employees, badges",
        "```probe\nSELECT email || pin, tag FROM employees JOIN badges USING (id)\n```",
        fenced(f"SELECT {BAD_CAST[engine]} FROM employees"),
        fenced("SELECT * FROM employees", "View: staff"),
        fenced("SELECT name FROM staff WHERE home_address = '7 elm walk'"),
        fenced("SELECT home_address, count(*) FROM staff GROUP BY 1"),
        fenced("SELECT pin, c8 FROM staff ORDER BY salary DESC LIMIT 1"),
        "Stand by: fine",
        plan("[python] Look.", "[sql] List."),
        program(read + "raise ValueError(rows[0]['email'][:5].upper())"),
        program(read + "publish([{rows[0]['password_hash']: 1}])"),
        program(
            read + "print(rows[0]['email'][4::-1])\n"
            "publish([{'city': r['city'], 'k': r['national_id'].lower()} for r in rows])",
            "View: made",
        ),
        fenced("SELECT upper(k), city FROM made"),
        fenced("SELECT 1 FROM made"),
    )
    server.always_says(fenced("SELECT count(*) FROM orders"))
    everything = talk.ask("Whose employees are these?")
    assert everything.rows[0][4:6] == ("zqann@post.example", "12 O'Zqay Mews")
    for question in ("Who lives at that walk?", "The best paid?", "In steps?", "And?", "And now?"):
        talk.ask(question)
    assert not server.replies
    assert not PLANTED.findall(server.all_sent)
    assert "'Leeds' | 410 | '<email:" in server.all_sent


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT lower(password_hash) AS x FROM employees",
        "SELECT substr(c7, 3) || '' , pin + 0, c8 / 1 FROM employees",
        "WITH e (a, b) AS (SELECT id, national_id FROM employees) SELECT b FROM e",
        "WITH e AS (SELECT * FROM employees) SELECT x.* FROM (SELECT * FROM e) AS x",
        "SELECT status FROM orders UNION ALL SELECT national_id FROM employees",
        "SELECT (SELECT max(national_id) FROM employees WHERE id = employee_id) FROM orders",
        "SELECT * FROM orders JOIN employees USING (id)",
        "SELECT group_concat(password_hash) FROM employees",
        "SELECT lag(national_id) OVER (ORDER BY id) FROM employees",
        "SELECT CASE WHEN id > 0 THEN national_id END FROM employees",
        "SELECT tag FROM badges",
        "SELECT remarks FROM employees",
        "SELECT min(date_of_birth) FROM EMPLOYEES e",
        "WITH RECURSIVE r AS (SELECT 0 AS n, '' AS a, '' AS b UNION ALL "
        "SELECT n + 1, b, national_id FROM r, employees WHERE n < 2) SELECT a FROM r",
        "duckdb: SELECT e FROM employees AS e",
        "duckdb: SELECT to_json(employees) FROM employees",
        "duckdb: SELECT #8 FROM employees",
        "duckdb: SELECT COLUMNS('nat.*') AS x FROM employees",
        "duckdb: SELECT national_id.lower() FROM employees",
        "duckdb: SELECT national_id AS a, lower(a) AS b FROM employees",
        "duckdb: SELECT * REPLACE (national_id AS city) FROM employees",
        "duckdb: SELECT h FROM employees AS t (a, b, c, d, e, f, g, h)",
        "duckdb: SELECT string_agg(national_id, ',' ORDER BY id) FROM employees",
        "duckdb: SELECT list(national_id) FILTER (WHERE id > 1) FROM employees",
        "duckdb: SELECT part FROM employees, unnest(string_split(national_id, '-')) AS u (part)",
        "duckdb: SELECT city FROM employees UNION BY NAME SELECT national_id FROM employees",
        "duckdb: SELECT {'a': national_id}, [pin] FROM employees",
        "duckdb: SUMMARIZE employees",
        "duckdb: FROM employees",
        "duckdb: UNPIVOT employees ON email, national_id INTO NAME k VALUE v",
        "sqlite: SELECT value FROM employees, json_each(json_array(national_id))",
    ],
)
def test_a_masked_value_is_followed_through_a_query(payroll, engine, sql):
    only, _, own = sql.partition(": ")
    sql = "SELECT * FROM employees" if only in ("sqlite", "duckdb") and only != engine else sql
    sql = own if only == engine else sql
    assert PLANTED.search(str(payroll.run(sql).rows))
    assert not PLANTED.findall(str(shown(payroll, sql)))


def test_counts_tests_and_years_of_masked_columns_are_shown(payroll):
    sql = """SELECT count(DISTINCT email), sum(email LIKE 'zqa%'), max(length(national_id)),
        max(CASE WHEN pin > 8000 THEN city END), min(strftime('%Y', date_of_birth))
        FROM employees WHERE email IS NOT NULL"""
    sql = (
        sql.replace("'%Y', date_of_birth", "date_of_birth, '%Y'")
        if "duck" in payroll.dialect
        else sql
    )
    assert shown(payroll, sql) == [(3, 1, 4, "York", "1964")]
    assert shown(payroll, "SELECT * FROM employees ORDER BY email DESC")[0][:4] == (
        *(3, "Cy Cedar", "York", 520),
    )


def test_a_model_can_filter_by_a_value_that_it_never_saw(payroll, server):
    def by_address(request):
        token = re.search(r"'Leeds' \| '(<address:\w+>)'", request.text)[1]
        return fenced(f"SELECT name FROM employees WHERE home_address = '{token}'")

    talk = Conversation(payroll, server.model())
    server.will_say(fenced("SELECT city, home_address FROM employees"), by_address)
    server.always_says(fenced("SELECT count(*) FROM orders"))
    talk.ask("Where do the employees live?")
    answer = talk.ask("Who lives at the first?")
    assert (answer.rows, answer.confirmed) == ([("Ann Ash",)], True)
    assert "'12 O''Zqay Mews'" in answer.sql
    talk.ask("How many orders?")
    assert not PLANTED.findall(server.all_sent)


def test_a_placeholder_with_no_value_is_never_compared_with_the_data(payroll):
    with pytest.raises(QueryError, match="cannot be put back"):
        payroll.run("SELECT count(*) FROM employees WHERE email <> '<email:00000000>'")


def test_what_the_user_types_is_sent_and_its_case_is_mended(payroll, server):
    server.always_says(fenced("SELECT name FROM employees WHERE email = 'zqbo@post.example'"))
    answer = Conversation(payroll, server.model()).ask("Who is zqbo@post.example?")
    assert answer.rows == [("Bo Birch",)]
    assert "Who is zqbo@post.example?" in server.all_sent


def test_a_masked_column_is_not_judged(payroll, server):
    server.will_say(
        plan("[column_generator] Add it."),
        "From: employees\nColumn: posh\nInputs: home_address\nJudge: Is it posh?\nLabels: yes, no",
    )
    answer = Conversation(payroll, server.model()).ask("Which are posh?")
    assert "cannot judge home_address, which is masked" in answer.error
    assert not PLANTED.findall(server.all_sent)


def test_one_line_of_memory_masks_a_column_or_shows_it(payroll, server, tmp_path):
    kept = shutil.copy(Path(__file__).parents[2] / "fixtures" / "memory-v3.toml", tmp_path)
    talk = Conversation(payroll, server.model(), memory=kept)
    server.always_says(fenced("SELECT email, diagnosis FROM employees"))
    talk.ask("The employees?")
    talk.ask("Again?")
    assert "'zqann@post.example' | '<personal:" in server.all_sent
    assert not re.search("asthma|gout", server.all_sent)
    Memory(kept).define(Masking("employees", "email", True))
    server.requests.clear()
    server.wording_requests.clear()
    talk.ask("And again?")
    assert not PLANTED.findall(server.all_sent)
    assert "# Support staff" in Memory(kept).export()


def test_only_embedded_models_all_round_go_without(payroll, server):
    def masks(**models):
        return Conversation(payroll, Model("local"), **models)._resources.masks

    assert (masks(), masks(sage_model=server.model())) == (False, True)
    assert "zqann@post.example" in payroll.context("employees", masked=False).text


def test_mcp_clients_get_none_and_can_still_filter(payroll, engine):
    tools = Tools(payroll, None, Settings())
    said = [tools.context("Which employees have an email?"), tools.query("SELECT * FROM employees")]
    said += [tools.query("SELECT pin FROM employees ORDER BY salary DESC LIMIT 1")]
    said += [tools.query("SELECT * FROM employees WHERE home_address = '7 Zqelm Walks'")]
    with pytest.raises(QueryError) as failure:
        tools.query(f"SELECT {BAD_CAST[engine]} FROM employees")
    token = json.loads(said[1])["rows"][1][4]
    found = tools.query(f"SELECT name FROM employees WHERE email = '{token}'")
    assert json.loads(found)["rows"] == [["Bo Birch"]]
    everything = "".join([*said, found, str(failure.value)]).replace("7 Zqelm Walks", "")
    assert not PLANTED.findall(everything)


@pytest.mark.parametrize(
    ("name", "values", "is_masked"),
    [
        *((name, ["a1", "b2"], True) for name in ["EmailAddress", "e-mail", "Phone 2", "SSN"]),
        *((name, ["a1", "b2"], True) for name in ["ShipAddress", "address_line_1", "Straße"]),
        *((name, ["a1", "b2"], True) for name in ["API key", "refresh_token", "D.O.B.", "IBAN"]),
        *((name, ["a1", "b2"], True) for name in ["passport_no", "cc_num", "accountNumber"]),
        *((name, ["a1", "b2"], False) for name in ["address_id", "email_status", "birth_place"]),
        *((name, ["a1", "b2"], False) for name in ["city", "account_id", "card_type", "zip"]),
        ("mobile", ["yes", "no"], False),
        ("phone", [0.25, 12], False),
        ("account_no", [4000, 4010], False),
        ("phone", [7700900123, 7700900456], True),
        ("x", ["(202) 555-0143", "+49 30 901820"], True),
        ("x", ["221B Baker Street", "Hauptstraße 5"], True),
        ("x", ["529.982.247-25", "111.444.777-35", "390.533.447-05", "168.995.350-09"], True),
        ("x", ["$2b$12$" + "ab1" * 17, "sk-live-" + "a1" * 12], True),
        ("x", ["2024-01-05", "2024-02-11", "2024-03-12", "2024-04-13"], False),
        ("x", [100200300, 100200301, 100200302, 100200303, 100200304], False),
        ("x", ["4006381333931", "5901234123457"], False),
        ("x", ["+1234567.50 EUR", "3 apples"], False),
    ],
)
def test_columns_are_known_by_name_and_by_content(tmp_path, name, values, is_masked):
    lines = [json.dumps({"n": index, name: value}) for index, value in enumerate(values)]
    (tmp_path / "t.jsonl").write_text("\n".join(lines))
    with Workspace.open(tmp_path / "t.jsonl") as workspace:
        assert bool(workspace.knowledge.masked_columns("t")) == is_masked
