import json
import sys

import pytest

from tests.scripted import Refusal, program, scored

CHOICES = {"question": "Which?", "choices": ["one", "two", "A and B"], "answer": 1}


def sum_of(answer):
    return {"question": "How much?", "answer": f"Some 3 steps.\n#### {answer}"}


def maths(answer):
    return {"problem": "What?", "solution": rf"So it is $\boxed{{{answer}}}$."}


@pytest.mark.parametrize(
    ("item", "right", "wrong"),
    [
        (
            sum_of("1,250"),
            ["1250", "1250.0", "$1,250.00", "1250 eggs", r"\boxed{1{,}250}", "1.25e+03"],
            [
                "125",
                "1250.01",
                "-1250",
                "1250 or 1300",
                "−1250",
                "1250 million",
                r"\boxed{4} or \boxed{1250}",
                "",
            ],
        ),
        (
            CHOICES,
            ["B", "(b)", "B. two", "two", "The answer is B", r"$\boxed{\text{B}}$"],
            ["A", "1", "A and B", "B or C", "B. or C.", "B. Or maybe C"],
        ),
        (
            maths(r"\frac{14}{3}"),
            ["14/3", "Fraction(14, 3)", "4.666666666666667"],
            ["4.67", "3/14", "14/3 or 5"],
        ),
        (
            maths(r"3\sqrt{13}"),
            ["3*sqrt(13)", "3√13", "sqrt(117)", "10.816653826391969"],
            ["3*sqrt(12)", "13"],
        ),
        (maths(r"\left( 3, \frac{\pi}{2} \right)"), ["(3, pi/2)", "(3, π/2)"], ["(pi/2, 3)", "3"]),
        (maths("6 - 5i"), ["(6-5j)", "6 - 5i"], ["6+5i"]),
        (maths("x^3+3x-6"), ["x**3 + 3*x - 6"], ["x**3 + 3*x + 6"]),
        (maths(r"90^\circ"), ["90", "90°", "90 degrees"], ["9"]),
        (maths(r"\text{Evelyn}"), ["Evelyn"], ["Evelyn's sister"]),
        (maths("(3,4]"), ["(3, 4]"], ["(3, 4)"]),
        (maths("52_8"), ["52_8", "52"], ["42", "52_9"]),
        (maths(".0000672"), ["6.72e-05"], ["0.0000674", "0.000067"]),
        (maths(r"10,\!080"), ["10080"], ["10", "80"]),
        (maths("1,-2"), ["-2, 1"], ["1", "1, -2, 3"]),
    ],
)
def test_an_answer_is_right_in_any_spelling_and_only_then(evaluate, here, item, right, wrong):
    given = [*right, *wrong]
    (here / "gold.jsonl").write_text(f"{json.dumps(item)}\n" * len(given))
    items = evaluate(given, gold="gold.jsonl", db=None).json["items"]
    assert [
        said for said, item in zip(given, items, strict=True) if item["execution_match"]
    ] == right


def test_solve_is_run_and_the_share_of_swift_alone_is_reported(meadow, server, evaluate, here):
    problems = [{"question": f"Problem {name}", "answer": "#### 4"} for name in "ABC"]
    (here / "gold.jsonl").write_text("\n".join(map(json.dumps, problems)))
    server.will_say(
        program("print(2 + 2)"),
        program("print(2 + 3)"),
        program("print(2 * 2)"),
        Refusal(400, "no"),
    )
    server.critic_will_say(9, scored(2), 9)
    flags = ["--concurrency", "1", "--max-iterations", "1", "--output-dir", "run"]
    assert meadow("bench", "predict", "gold.jsonl", *server.flags(), *flags).status == 0
    outcome = evaluate("run", gold="gold.jsonl", db=None).json
    assert [(item["execution_match"], item["tier"]) for item in outcome["items"]] == [
        (True, "swift"),
        (True, "sage"),
        (False, None),
    ]
    assert (outcome["swift_alone"]["count"], outcome["swift_alone"]["of"]) == (1, 3)
    assert (
        "right by the first model alone"
        in evaluate("run", gold="gold.jsonl", db=None, format="table").out
    )


def test_without_the_extra_no_money_is_spent(meadow, server, here, monkeypatch):
    monkeypatch.setitem(sys.modules, "math_verify", None)
    (here / "gold.jsonl").write_text(json.dumps(maths("x")))
    assert "pip install" in meadow("bench", "gold.jsonl", *server.flags()).err
    assert server.requests == []
