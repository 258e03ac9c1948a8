"""A newcomer's slips get a message that names the way out."""

import pytest
from openpyxl import Workbook


def test_a_mistyped_command(meadow):
    assert "Did you mean meadow history?" in meadow("histroy").err


@pytest.mark.parametrize(
    ("name", "hint"), [("sales", "nearest table is Sales_2024."), ("xyz", "are: Sales_2024.")]
)
def test_a_files_table_under_a_wrong_name(meadow, tmp_path, name, hint):
    (tmp_path / "Sales 2024.csv").write_text("a,b\n1,2\n")
    said = meadow("sql", tmp_path / "Sales 2024.csv", f"SELECT * FROM {name}").err
    assert hint in said and "Did you mean" not in said


def test_a_header_row_that_one_sheet_lacks(meadow, tmp_path):
    book = Workbook()
    for row in (["Budget"], [], ["team", "amount"], ["Ops", 5]):
        book.active.append(row)
    book.create_sheet("Notes").append(["Draft"])
    book.save(tmp_path / "budget.xlsx")
    said = meadow("profile", tmp_path / "budget.xlsx", "--header-row", 3).err
    assert "the sheet Notes" in said and "NAME:3" in said


def test_a_rule_says_which_answers_it_outdates(meadow, shop_file):
    meadow("memory", "add", shop_file, "How many?", "SELECT count(*) FROM orders")
    assert "1 approved answer may break it" in meadow("memory", "rule", shop_file, "No tests").err
    assert "approved" not in meadow("memory", "rule", shop_file, "No tests").err


def test_resuming_on_a_database_that_has_moved(meadow, shop_file):
    meadow(shop_file, "--auto-advance", "--instruction", "SELECT id FROM orders")
    shop_file.rename(shop_file.with_name("moved.db"))
    assert "meadow PATH --resume" in meadow("--resume", "--auto-advance").err


@pytest.mark.parametrize(
    ("target", "status", "said"),
    [
        ("meadow_agents.builtin.agents.clarifier:Clarifier", 0, "✓ Plugins: clarifier"),
        ("no:X", 1, "✗ Plu"),
    ],
)
def test_the_doctor_tries_plugins(meadow, tmp_path, monkeypatch, target, status, said):
    package = tmp_path / "mine-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: mine\nVersion: 1")
    (package / "entry_points.txt").write_text(f"[meadow.agents]\nmine = {target}")
    monkeypatch.syspath_prepend(tmp_path)
    done = meadow("doctor", "--offline")
    assert (done.status, said in done.out) == (status, True)
