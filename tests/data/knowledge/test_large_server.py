"""A server with many tables is read only as far as a question needs."""

import pytest

from bench.servers.warehouse import QUESTIONS, statements
from meadow_data import Workspace
from meadow_data.query.results import RowStream
from tests.sources import NEEDS_MYSQL, NEEDS_POSTGRES, Mysql, Postgres, marked


@pytest.fixture(scope="module")
def warehouse():
    return Postgres(";".join(statements(orders=5_000, rows=300, others=40, views=5)))


@pytest.fixture
def sent(monkeypatch):
    queries, start = [], RowStream.start
    monkeypatch.setattr(RowStream, "start", lambda s, sql: queries.append(sql) or start(s, sql))
    return queries


@marked(NEEDS_POSTGRES)
@pytest.mark.parametrize("question", QUESTIONS)
def test_few_queries_show_what_is_needed_and_a_later_start_sends_none(warehouse, sent, question):
    tables, values = QUESTIONS[question]
    with Workspace.open(warehouse.url) as workspace:
        first = workspace.context(question)
    assert tables <= set(first.tables) and all(value in first.text for value in values)
    assert len(sent) <= 20 and sum("sales_summary" in sql for sql in sent) <= 2
    sent.clear()
    with Workspace.open(warehouse.url) as workspace:
        assert workspace.context(question) == first
    assert sent == []


@marked(NEEDS_POSTGRES)
def test_what_a_question_is_shown_does_not_depend_on_those_before_it(warehouse):
    question, *others = QUESTIONS
    with Workspace.open(warehouse.url) as workspace:
        alone = workspace.context(question)
        assert "JOINS customers (id)" in alone.text
    with Workspace.open(warehouse.url) as workspace:
        for other in others:
            workspace.context(other)
        assert not any(p.problem for p in workspace.profile() if "summary" not in p.name)
        assert workspace.context(question) == alone


@marked(NEEDS_POSTGRES)
def test_a_check_reads_only_the_tables_of_its_query(warehouse, sent):
    with Workspace.open(warehouse.url) as workspace:
        found = workspace.check("SELECT count(*) FROM orders o JOIN customers c ON c.id = o.id")
    assert "join_keys" in [finding.rule for finding in found]
    assert not any("ledger" in sql or "summary" in sql for sql in sent)


@marked(NEEDS_MYSQL)
def test_a_server_with_no_statistics_on_values_is_read_as_needed(sent):
    others = "".join(
        f"CREATE TABLE log_{n} (id int PRIMARY KEY, note text);INSERT INTO log_{n} VALUES (1, 'a');"
        for n in range(30)
    )
    database = Mysql(f"""{others} CREATE TABLE customers (id int PRIMARY KEY, country text);
        CREATE TABLE orders (id int PRIMARY KEY, customer_id int); UPDATE log_7 SET note = 'Oslo';
        INSERT INTO customers VALUES (1, 'Peru'), (2, 'Mali');
        INSERT INTO orders VALUES (5, 1), (6, 2), (7, 2); ANALYZE TABLE log_7""")
    with Workspace.open(database.url) as workspace:
        text = workspace.context("How many orders came from Peru?").text
        assert "'Peru'" in text and "JOINS customers (id)" in text
        assert not any("log_" in sql for sql in sent)
        assert "log_7.note: 'Oslo'" in workspace.context("What about Oslo?").text
