"""sample:tea holds its story, and every command takes it."""

import subprocess
from pathlib import Path

import pytest
from openpyxl import load_workbook

from meadow_data.samples import SAMPLES
from scripts import make_tea_sample

TEA = "sample:tea"
FOLDER = SAMPLES[TEA]
NOVEMBER = "month = '2025-11'"


def cells(folder):
    return [*load_workbook(folder / "budget.xlsx", data_only=True).active.values]


def test_it_is_small_and_what_its_script_writes(tmp_path):
    make_tea_sample.main(tmp_path)
    assert (tmp_path / "orders.csv").read_text() == (FOLDER / "orders.csv").read_text()
    assert cells(tmp_path) == cells(FOLDER)
    assert sum(file.stat().st_size for file in FOLDER.iterdir()) < 400_000


def test_the_fall_has_one_cause(meadow):
    sides = ["--before=month = '2025-10'", f"--after={NOVEMBER}"]
    [cause] = meadow("why", TEA, "--metric=revenue", *sides, "--format=json").json["causes"]
    assert sorted(cause["segment"].values()) == ["North", "Wholesale"]
    assert cause["after"] < cause["before"] / 5


def test_the_audit_finds_the_four_faults_and_no_other(meadow):
    problems = meadow("audit", TEA, "--format=json").json["problems"]
    by_count = {problem["rows"]: problem["columns"] for problem in problems}
    assert sorted(by_count) == [1, 9, 17, 31]
    assert [by_count[count] for count in (1, 17, 31)] == [["quantity"], ["channel"], ["product"]]


def test_the_budget_adds_up_to_the_workbooks_own_total(meadow):
    done = meadow("metric", TEA, "budget", "--format=json")
    assert done.json["rows"] == [[cells(FOLDER)[-1][-1]]]
    assert "metric budget" not in done.err


def test_the_gap_to_the_budget_is_neither_broad_nor_split_by_row_counts(meadow):
    flags = ["--metric=revenue", "--against=budget", f"--where={NOVEMBER}", "--format=json"]
    found = meadow("why", TEA, *flags).json
    assert found["columns"] == ["Part", "Budget", "Revenue", "Change"]
    assert found["rows"][-1][1] == cells(FOLDER)[-1][11]
    assert "North" in found["summary"] and "broad" not in found["summary"]


def test_the_forecast_follows_the_season(meadow):
    flags = ["--metric=revenue", "--by=month", "--ahead=9", "--format=json"]
    ahead = {row[0][:7]: row[2] for row in meadow("forecast", TEA, *flags).json["rows"]}
    assert ahead["2025-12"] > 1.3 * ahead["2026-07"]


@pytest.mark.parametrize(
    "words",
    [
        ["profile", TEA],
        ["doctor", TEA, "--offline"],
        ["memory", "rule", TEA, "a year starts in April"],
        ["memory", "add", TEA, "How many orders?", "SELECT count(*) FROM orders"],
        ["sql", TEA, "sample:sales", "SELECT count(*) FROM budget, customers"],
    ],
    ids=" ".join,
)
def test_other_commands_take_it(meadow, words):
    done = meadow(*words)
    assert done.status == 0, done.out + done.err


@pytest.mark.parametrize(("given", "opened"), [([], TEA), (["ARGS=a.csv"], "a.csv")])
def test_make_run_opens_it_unless_told_otherwise(given, opened):
    command = ["make", "--dry-run", "--no-print-directory", "run", *given]
    root = Path(__file__).parents[1]
    printed = subprocess.run(command, cwd=root, check=True, capture_output=True, text=True).stdout
    assert printed.split()[-1] == opened
