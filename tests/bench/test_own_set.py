import json
from importlib.resources import files

import pytest

from meadow_data import Workspace
from tests.scripted import fenced

OWN = json.loads(files("meadow_bench").joinpath("questions.json").read_text())


def test_it_has_fifty_questions_and_most_hinge_on_what_five_rows_hide():
    assert len({item["question"] for item in OWN}) == len(OWN) == 50
    assert {item["db_id"] for item in OWN} == {"sample:sales", "sample:untidy"}
    assert {item["labelled_by"] for item in OWN} == {"model"}
    assert sum("unseen" in item for item in OWN) >= 30


@pytest.mark.parametrize(("field", "is_right"), [("query", True), ("tempting", False)])
def test_each_query_runs_and_only_the_gold_one_is_right(evaluate, here, field, is_right):
    (here / "pred.json").write_text(json.dumps([item[field] for item in OWN]))
    items = evaluate("pred.json", gold="sample:questions", db=None).json["items"]
    assert all(item["runs"] for item in items)
    assert all(item["not_empty"] for item in items) or not is_right
    for measure in ("execution_match", "lenient_match"):
        assert [item["index"] for item in items if item[measure] != is_right] == []


def test_no_gold_query_draws_a_warning():
    warned = []
    for source in ("sample:sales", "sample:untidy"):
        with Workspace.open(source, check_timeout=30) as workspace:
            for index, item in enumerate(OWN):
                if item["db_id"] == source:
                    warned += [
                        (index, f.rule)
                        for f in workspace.check(item["query"])
                        if f.severity == "warning"
                    ]
    assert warned == []


def test_bench_alone_sets_the_baseline_beside_meadow(meadow, server, here):
    def scripted(request):
        item = next(item for item in OWN if item["question"] in request.text)
        return fenced(item["tempting" if "CREATE TABLE" in request.text else "query"])

    server.always_says(scripted)
    outcome = meadow("bench", *server.flags(), "--num-run", "6")
    assert outcome.status == 0
    assert "Right only in meadow: 6" in outcome.out
    assert len(list((here / "meadow-bench").iterdir())) == 2


def test_bench_without_a_model_says_so(meadow):
    outcome = meadow("bench")
    assert (outcome.status, "--model" in outcome.err) == (2, True)
