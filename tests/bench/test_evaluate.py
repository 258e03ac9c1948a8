import json
from pathlib import Path

import pytest

from tests.bench.conftest import PETS
from tests.databases import create

NAMES = "SELECT name FROM pets"
COUNT = "SELECT count(*) FROM pets"
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize(
    ("wanted", "given", "matches"),
    [
        (NAMES, "select P.NAME as n from Pets as P;", "execution lenient set exact"),
        (NAMES, f"{NAMES} ORDER BY 1", "execution lenient set"),
        (f"{NAMES} ORDER BY name", NAMES, "set"),
        ("SELECT id, name FROM pets", "SELECT name, id FROM pets", "execution lenient"),
        ("SELECT id, id % 6 + 1 FROM pets", "SELECT id, 7 - id FROM pets", ""),
        ("SELECT kind FROM pets", "SELECT DISTINCT kind FROM pets", "set"),
        (NAMES, "SELECT id, name FROM pets", "lenient"),
        ("SELECT id, name FROM pets", NAMES, ""),
        (NAMES, f"{NAMES} LIMIT 5", ""),
        (COUNT, "SELECT 6.0", "execution lenient set"),
        (COUNT, "SELECT '6'", ""),
        (COUNT, "SELECT count(weight) FROM pets", ""),
        ("SELECT 10.0 / 3", "SELECT 3.33", "lenient"),
        ("SELECT 10.0 / 3", "SELECT 3.34", ""),
        ("SELECT 10.0 / 3", "SELECT 10 / 3", ""),
        ("SELECT 0.004", "SELECT 0.0", ""),
        ("SELECT 1000000", "SELECT 1000001", ""),
        ("SELECT 1234567.89", "SELECT 1234567.88", ""),
        ("SELECT 1.5", "SELECT 1e999", ""),
        (
            f'{NAMES} WHERE kind = "dog"',
            f"{NAMES} WHERE kind = 'dog'",
            "execution lenient set exact",
        ),
        (f'{NAMES} WHERE kind = "dog"', f'{NAMES} WHERE kind = "Dog"', ""),
        ("SELECT NULL", "SELECT 0", ""),
        (
            f'{NAMES} WHERE kind = "dog" AND id > = 1',
            f"{NAMES} WHERE id IN (1, 3)",
            "execution lenient set",
        ),
        (f"{NAMES} WHERE 0", "SELECT 1, 2 WHERE 0", "execution lenient set"),
        (f"{NAMES} WHERE 0", "-- no idea", ""),
        (NAMES, "SELEC name", ""),
        (NAMES, "", ""),
    ],
)
def test_each_measure(gold, evaluate, wanted, given, matches):
    gold(wanted)
    [item] = evaluate([given]).json["items"]
    found = [name for name in ("execution", "lenient", "set", "exact") if item[f"{name}_match"]]
    assert found == matches.split()
    assert item["execution_match"] is not None


def test_ignore_distinct_strips_the_word_but_not_from_a_string(gold, evaluate):
    gold("SELECT kind FROM pets", "SELECT 'distinct; a'", COUNT)
    given = ["SELECT DISTINCT kind FROM pets", "SELECT '; a'", f"{COUNT}; and so on"]
    items = evaluate(given, "--ignore-distinct").json["items"]
    assert [item["execution_match"] for item in items] == [True, False, True]


def test_a_prediction_must_match_on_every_database_of_a_suite(gold, evaluate, here):
    create(here / "db/pets/fewer.sqlite", "sqlite", PETS + "DELETE FROM pets WHERE id = 1;")
    gold(COUNT, COUNT)
    lucky, right = evaluate(["SELECT 6", "SELECT count(id) FROM pets"]).json["items"]
    assert (lucky["execution_match"], right["execution_match"]) == (False, True)
    assert "fewer.sqlite" in lucky["reason"]


def test_what_cannot_be_judged_is_reported_and_left_out(gold, evaluate):
    gold(COUNT, {"db_id": "zoo", "question": "?", "query": COUNT}, "SELECT nope FROM pets", COUNT)
    outcome = evaluate([COUNT, COUNT, COUNT, "SELECT 5"])
    assert [item["execution_match"] for item in outcome.json["items"]] == [True, None, None, False]
    assert outcome.json["scores"]["execution_match"] == {
        "count": 1,
        "of": 2,
        "share": 0.5,
        "interval": [0.0945, 0.9055],
    }
    assert "zoo is missing" in outcome.err
    assert "gold query fails" in outcome.err


def test_no_prediction_changes_a_file_or_runs_forever(gold, evaluate, here):
    given = [
        "DELETE FROM pets",
        "VACUUM INTO 'copy.db'",
        "ATTACH 'new.db' AS new",
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT count(*) FROM r",
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT n FROM r",
    ]
    gold(*[COUNT] * len(given))
    before = (here / "db/pets/pets.sqlite").read_bytes()
    items = evaluate(given, "--query-timeout", "0.3").json["items"]
    assert [item["execution_match"] for item in items] == [False] * len(given)
    assert (here / "db/pets/pets.sqlite").read_bytes() == before
    assert not list(here.glob("*.db"))


def test_predictions_out_of_step_are_refused(gold, evaluate):
    gold(COUNT, COUNT, COUNT)
    outcome = evaluate([COUNT, COUNT])
    assert outcome.status == 2
    assert "2 predictions for 3 questions" in outcome.json["error"]
    assert evaluate([COUNT, COUNT], "--num-run", "2").json["judged"] == 2


def test_birds_layout(gold, evaluate, here):
    gold({"db_id": "pets", "question": "How many?", "SQL": COUNT, "difficulty": "simple"})
    (here / "bird.json").write_text(json.dumps({"0": "SELECT\n6\t----- bird -----\tpets"}))
    assert evaluate("bird.json").json["by_tag"]["simple"]["set_match"]["count"] == 1


@pytest.mark.parametrize(
    ("content", "db", "said"),
    [
        ("", "db", "holds no question"),
        ("[1]", "db", "item 0 has no question"),
        ('{"question": ', "db", "line 1 is not JSON"),
        ('[{"db_id": "zoo", "question": "?"}]', "db", "none of the databases"),
        ('[{"db_id": "pets", "question": "?"}]', "typo", "Correct --db"),
        ('[{"db_id": "pets", "question": "?"}]', None, "Give the folder with --db"),
    ],
)
def test_bad_input_is_named(evaluate, here, content, db, said):
    (here / "gold.json").write_text(content)
    outcome = evaluate([COUNT], db=db)
    assert outcome.status == 2
    assert said in outcome.err


@pytest.mark.parametrize("form", ["table", "markdown"])
def test_the_report_compares_two_runs_and_shows_failures(gold, evaluate, here, form):
    gold(*[COUNT] * 7, tags=["easy", "counting"])
    (here / "other.txt").write_text(f"{COUNT}\n" * 7)
    out = evaluate(
        [COUNT, *["SELECT 41 + 1"] * 6], "--compare", "other.txt", "--failures", "1", format=form
    ).out
    for part in (
        "14.3% (3-51) 1/7",
        "counting",
        "Right only in second: 6",
        "p = 0.031",
        "→ 42",
        "→ 6",
        "5 more",
    ):
        assert part in out


def test_verdicts_as_csv(gold, evaluate):
    gold(COUNT)
    header, row = evaluate([COUNT], format="csv").out.splitlines()
    assert dict(zip(header.split(","), row.split(","), strict=True))["execution_match"] == "true"


def test_a_run_of_format_1_is_judged(gold, evaluate):
    gold(COUNT, NAMES)
    outcome = evaluate(FIXTURES / "run-v1").json
    assert [item["execution_match"] for item in outcome["items"]] == [True, False]
    assert outcome["usage"]["prompt_tokens"] == 2000


def test_a_run_for_other_questions_is_refused(gold, evaluate):
    gold(COUNT, NAMES, question="Something else")
    assert "made for other questions" in evaluate(FIXTURES / "run-v1").err
