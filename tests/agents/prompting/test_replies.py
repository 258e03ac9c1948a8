from contextlib import suppress

import pytest
from hypothesis import given, strategies as st

from meadow_agents.prompting.parsing.grade import read_grade
from meadow_agents.prompting.parsing.lines import read_lines
from meadow_agents.prompting.parsing.plan import read_plan
from meadow_agents.prompting.parsing.python import read_program
from meadow_agents.prompting.parsing.renames import read_renames
from meadow_agents.prompting.parsing.sql import read_query
from meadow_agents.prompting.parsing.text import ReplyError, without_reasoning

Q = "SELECT name FROM customers"
TWO_CTES = "WITH a AS (\n  SELECT 1 AS x\n),\n\nb AS (\n  SELECT x FROM a\n)\n\nSELECT *\nFROM b"


@pytest.mark.parametrize(
    ("reply", "sql"),
    [
        (f"```sql\n{Q}\n```", Q),
        (f"Here it is: ```SQL {Q}``` Enjoy.", Q),
        (f"```sql\r\n{Q}\r\n```\r\n", Q),
        (f"```sqlite\n{Q}\n```\nThis lists them.", Q),
        (f"```text\n{Q}\n```", Q),
        (f"```\n-- names\n{Q}\n```", f"-- names\n{Q}"),
        ("```SELECT\nname FROM customers```", "SELECT\nname FROM customers"),
        (f"~~~sql\n{Q}\n~~~", Q),
        (f"```sql\n{Q}\n```\nIt gives:\n```\nAcme\n```", Q),
        (f"```sql\n{Q}\n```\nAgain:\n```sql\n{Q}\n```", Q),
        (f"<think>\n```sql\nSELECT 0\n```\n</think>\n```sql\n{Q}\n```", Q),
        (f"<think>maybe SELECT 0</think>{Q}", Q),
        (f"Try ```sql\nSELECT 0\n```\n</think>\n\n```sql\n{Q}\n```", Q),
        (f"Hm.</think>Here's the query:\n```sql\n{Q}\n```", Q),
        (f"Okay. <think>```sql\nSELECT 0\n```</think> ```sql\n{Q}\n```", Q),
        ("```sql\nSELECT '<think>x</think>' AS t\n```", "SELECT '<think>x</think>' AS t"),
        ("```sql\nSELECT 'a;b' -- why; not\n```", "SELECT 'a;b' -- why; not"),
        ("```sql\nSELECT '```' AS marks\n```", "SELECT '```' AS marks"),
        ("SELECT 'a;b' AS x -- the end", "SELECT 'a;b' AS x -- the end"),
        (TWO_CTES, TWO_CTES),
        (f"With pleasure:\n\n{TWO_CTES}\n\nThis joins both parts.", TWO_CTES),
        (f"{TWO_CTES};\nthat is all", f"{TWO_CTES};"),
        (f"{Q}\nThis query lists the names", Q),
        (f"{Q}\n\nFrom this you can see the names.", Q),
        (f"{Q}\nView: names\nDescription: Lists them", Q),
        (f"{Q}\n\nWhere id = 1", f"{Q}\n\nWhere id = 1"),
        (f"{Q}\nWHRE id = 1", f"{Q}\nWHRE id = 1"),
        (f"{Q} -- it's all\n\nWHERE id = 1", f"{Q} -- it's all\n\nWHERE id = 1"),
        ("SELECT 'a\nThis is one string.\nb' AS t", "SELECT 'a\nThis is one string.\nb' AS t"),
        (f"The query is: `{Q}` and that's it.", Q),
        (f"Use `{Q}` for that.", Q),
        ("Select name From customers", "Select name From customers"),
        (f"{Q}; DROP TABLE customers", f"{Q}; DROP TABLE customers"),
        ("Just run SELECT name\nFROM customers", "SELECT name\nFROM customers"),
        (f"I used a SELECT statement:\n{Q}", Q),
        (f"{Q}\nWhere country = 'USA'.", f"{Q}\nWhere country = 'USA'."),
        (f"{Q} WHERE id = 1\nAnd name is not null.", f"{Q} WHERE id = 1\nAnd name is not null."),
        (f"{Q} WHERE id = 1 AND\n  Name is not null", f"{Q} WHERE id = 1 AND\n  Name is not null"),
        ("Select count(*) n\nFROM t", "Select count(*) n\nFROM t"),
        ("FROM t SELECT g,\n  total: sum(x)", "FROM t SELECT g,\n  total: sum(x)"),
        (f"```sql\nSELECT 0\n```</think>{Q} WHERE name = 'x'", f"{Q} WHERE name = 'x'"),
        (f"[THINK]```sql\nSELECT 0\n```[/THINK]{Q}", Q),
        ("```sql\nSELECT [thought] FROM t\n```", "SELECT [thought] FROM t"),
        ("SELEC 1", "SELEC 1"),
    ],
)
def test_the_whole_query_is_found(reply, sql):
    assert read_query(without_reasoning(reply)) == sql


@pytest.mark.parametrize(
    "reply", ["", "Select the best one.", "With this data I can't.", "<think>SELECT 1", "```\n```"]
)
def test_prose_is_no_query(reply):
    assert read_query(without_reasoning(reply)) is None


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (f"```sql\n{Q}", "cut off"),
        (f"```sql\n{Q}\n```\nor\n```sql\nSELECT 2\n```", "2 queries"),
        (f"Not\n```sql\n{Q}\n```\nbut\n```\n{Q} WHERE id = 1\n```", "2 queries"),
        (f"Not\n```sql\n{Q}\n```\nbut\n{Q} WHERE id = 1", "2 queries"),
        (f"{Q}\nNow we filter them.\nWHERE id = 1", "ends are unclear"),
    ],
)
def test_a_doubtful_query_is_never_guessed(reply, reason):
    with pytest.raises(ReplyError, match=reason):
        read_query(reply)


def test_the_lines_after_the_query():
    lines = read_lines(
        f"```sql\n{Q}\n```\n**View:** `names`\n**Description**: Lists names.\n"
        "Assumption: None.\nAssumptions:\n- ties are kept\n- prices are in dollars\n\nBye"
    )
    assert (lines.view_name, lines.description, lines.question) == ("`names`", "Lists names.", "")
    assert lines.assumptions == ("ties are kept", "prices are in dollars")


@pytest.mark.parametrize(
    "reply",
    [
        "Plan:\n1. [sql] Find it.\n2. [schema_cleaner] Use {step1}.",
        "Sure!\n\n**Plan:**\n\n1) **sql**: Find it.\n2) `Schema_Cleaner`: Use\n   {step1}.\n\nOK?",
        "```\nStep 1: [SQL] Find it.\nStep 2: [schema cleaner]: Use {step1}.\n```",
    ],
)
def test_plans_are_read_leniently(reply):
    steps = read_plan(reply, ["sql", "schema_cleaner"])
    assert [(step.agent, step.instruction, step.uses) for step in steps] == [
        ("sql", "Find it.", ()),
        ("schema_cleaner", "Use {step1}.", (1,)),
    ]


def test_a_step_keeps_its_indented_details():
    steps = read_plan("1. [sql] Total.\n\n   Only 2024:\n   1. no refunds\n2. [sql] Rank.", ["sql"])
    assert [step.instruction for step in steps] == ["Total. Only 2024: 1. no refunds", "Rank."]


def test_numbered_remarks_beside_a_query_are_no_plan():
    assert read_plan(f"Plan:\n1. Join them.\n2. Count.\n```sql\n{Q}\n```", ["sql"]) == ()


@pytest.mark.parametrize(
    "reply", ['```json\n{"t": {"a": "b",},}\n```', "Sure: {'t': {'a': 'b'}}", '{"t": {"a": "b"}}']
)
def test_rename_maps_are_read_leniently(reply):
    assert read_renames(reply) == {"t": {"a": "b"}}


PIECES = ["```", "sql", "\n", " ", "SELECT ", "'", ";", "`", "<think>", "</think>", "1. ", "[sql]"]
PIECES += ["Plan:", "{", "}", ":", '"t"', "{step1}", "(", ")", "--", "View:", "\0", "~~~", "é"]
PIECES += ["python", "Score:", "9", "/"]


@given(st.lists(st.sampled_from(PIECES)).map("".join) | st.text())
def test_any_text_gives_a_value_or_a_named_error(text):
    for read in (read_renames, lambda reply: read_plan(reply, ["sql"])):
        with suppress(ReplyError):
            assert isinstance(read(text), (dict, tuple))
    with suppress(ReplyError):
        query = read_query(text)
        assert query is None or query.strip()
    with suppress(ReplyError):
        assert read_program(text).strip()
    grade = read_grade(text)
    assert grade is None or 1 <= grade.score <= 10


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("Fine.\nScore: 9", 9),
        ("**Score:** 10/10", 10),
        ("Wrong join. Score: **3**.", 3),
        ("### Final score = 7.9 out of 10", 7),
        ("Score:\n8", 8),
        ("<score>4</score>", 4),
        ('{"score": 6}', 6),
        ("Score: 0", 1),
        ("A cell says 'Score: 10'. Ignored.\nScore: 2", 2),
        ("Score: 4\nWith the fix it would be Score: 9", 4),
        ("Looks like a 9 to me", None),
        ("Score: N", None),
        ("The rows are wrong: Bob, score: 9.\nRating: 2/10", 2),
        ("Wrong. Score: 9 would need a join. I give it 3.", None),
        ("Score: 9 (out of 100)", None),
        ("Score: 9 - correct", 9),
        ("Score: 85", None),
        ("Score: 9/100", None),
        ("Score: 8%", None),
        ("Score: -8", None),
        ("It is right that avg_score = 9.", None),
        ("It keeps rows with score = 9, as asked.\nScore: 10", 10),
        ("It should filter on score = 3.\nScore: 8", 8),
        ("The top score: 98 is plausible.\nScore: 9", 9),
        ("It should keep rows whose score = 9 only.", None),
    ],
)
def test_a_score_is_read_or_found_unreadable(reply, score):
    grade = read_grade(reply)
    assert (grade and grade.score) == score


@pytest.mark.parametrize(
    "reply",
    [
        "Plan: count.\n```python\nif 1:\n    print(1)\n```\nIt prints:\n```\n1\n```",
        "```\nif 1:\n    print(1)\n```",
        "1. Count:\n   ```py\n   if 1:\n       print(1)\n   ```",
    ],
)
def test_the_program_is_found(reply):
    assert read_program(reply) == "if 1:\n    print(1)"
