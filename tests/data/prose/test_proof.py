"""A model's sentence is passed only if the cells bear out its figures, names and comparisons."""
# ruff: noqa: E501

from datetime import date

import pytest

from meadow_data import Result
from meadow_data.summaries import Prover, QueryOutline, Sources

BUDGET = Result(
    ["Region", "Actual", "Budget", "Variance"],
    [
        ("West", 52_300.0, 30_000.0, 22_300.0),
        ("East", 31_148.0, 26_000.0, 5_148.0),
        ("South", 20_145.0, 19_500.0, 645.0),
        ("Central", 14_855.0, 20_000.0, -5_145.0),
    ],
)
TIERS = Result(
    ["Month", "Tier", "Sales", "Units"],
    [
        (date(2024, month, 1), tier, base * month, base + step * month)
        for month in (1, 2, 3)
        for tier, base, step in (("Basic", 50, -3), ("Pro", 200, 4))
    ],
)
KEY_FIGURES = Result(
    ["Measure", "Nov", "Oct"], [("Sales", 118_448, 77_777), ("Profit", 9_275, 9_690)]
)
MONTHS = Result(
    ["Month", "Orders", "Margin"],
    [
        (date(2024, 1, 1), 410, 0.120),
        (date(2024, 2, 1), 380, 0.157),
        (date(2024, 3, 1), 520, 0.149),
    ],
    units=("", "", "fraction"),
)
EXPORTS = Result(["CRM", "Billing", "Difference"], [(90_409.2, 89_000.0, 1_409.2)])
FUNNEL = Result(["Stage", "Users"], [("Visited", 9_000), ("Joined", 4_000), ("Paid", 3_000)])
TOP = Result(["Product", "Sales"], [("Chai", 900), ("Tofu", 700), ("Ikura", 650)])


def passing(result, text, outline=None):
    sources = Sources({"v": result}, (), "", "", lambda _: False)
    prose = Prover({"v": result}, {"v": outline or QueryOutline()}, sources).passing(text)
    return prose.text if prose else ""


@pytest.mark.parametrize(
    ("result", "true", "false"),
    [
        (BUDGET, "Actual sales of 118,448 beat the budget of 95,500 by 24%.", ("beat", "missed")),
        (BUDGET, "The month beat its budget by 24%.", ("24%", "34%")),
        (BUDGET, "Only Central missed its budget, by 5,145.", ("Central", "South")),
        (BUDGET, "West beat its budget, while Central fell short.", ("Central", "East")),
        (BUDGET, "Three of the four regions beat their budget.", ("Three", "Two")),
        (BUDGET, "Every region except Central beat its budget.", (" except Central", "")),
        (BUDGET, "West sold 52,300 and East 31,148.", ("52,300 and East 31,148", "31,148 and East 52,300")),
        (BUDGET, "Central had a budget of 20,000.", ("20,000", "14,855")),
        (BUDGET, "West had the largest variance, 22,300.", ("West had the largest variance, 22,300", "East had the largest variance, 5,148")),
        (BUDGET, "Central did not beat its budget.", ("Central", "West")),
        (BUDGET, "West and East together sold {52300 + 31148}.", ("31148", "31149")),
        (BUDGET, "In all, sales came to 118,448.", ("In all, sales", "West")),
        (BUDGET, "Sales in East were 31,148.", ("East", "Atlantis")),
        (KEY_FIGURES, "Sales rose 52% from 77,777 to 118,448.", ("rose", "fell")),
        (KEY_FIGURES, "Sales rose to 118,448 from 77,777, but Profit fell from 9,690 to 9,275.", ("Profit fell", "Profit grew")),
        (MONTHS, "Orders rose from 410 in January to 520 in March.", ("January", "February")),
        (MONTHS, "Orders fell in February.", ("February", "March")),
        (MONTHS, "Orders rose over the period.", ("over the period", "every month")),
        (MONTHS, "The margin rose by 3.7 points, from 12.0% in January to 15.7% in February.", ("3.7", "4.7")),
        (MONTHS, "The margin peaked in February, at 15.7%.", ("February, at 15.7%", "March, at 14.9%")),
        (MONTHS, "March had the most orders.", ("March", "January")),
        (EXPORTS, "The CRM is 1,409.20 higher than Billing.", ("higher", "lower")),
        (EXPORTS, "Billing is lower than the CRM by 1,409.20.", ("lower", "higher")),
        (FUNNEL, "The biggest drop is from Visited to Joined, which loses 5,000.", ("Visited to Joined, which loses 5,000", "Joined to Paid, which loses 1,000")),
        (TOP, "Tofu is close at 700, while Ikura has the lowest sales, 650.", ("Ikura has the lowest sales, 650", "Chai has the lowest sales, 900")),
        (EXPORTS, "The CRM is bigger, with 90,409, above Billing at 89,000.", ("bigger", "smaller")),
        (TIERS, "Sales grew in every tier.", ("grew", "fell")),
        (TIERS, "Units grew in Pro.", ("Pro", "Basic")),
        (TIERS, "Sales grew in every tier.", ("Sales", "Units")),
        (TOP, "Chai sold more than Tofu.", ("Chai", "Ikura")),
        (TOP, "Chai and Tofu sold the most.", ("Tofu", "Ikura")),
    ],
)  # fmt: skip
def test_a_true_sentence_passes_and_its_false_twin_does_not(result, true, false):
    assert passing(result, true)
    assert not passing(result, true.replace(*false))


def test_nothing_after_a_false_sentence_is_kept():
    text = "West sold 52,300. East sold 99. Central sold 14,855."
    assert passing(BUDGET, text) == "West sold 52,300."


def test_the_lowest_of_a_top_three_is_not_the_lowest():
    outline = QueryOutline(sorted_by=1, is_descending=True, is_limited=True)
    assert passing(TOP, "Chai had the highest sales, 900.", outline)
    assert not passing(TOP, "Ikura had the lowest sales, 650.", outline)


@pytest.mark.parametrize("text", ["See https://example.org.", "[West](x) sold 52,300.", "{1 +"])
def test_markup_is_no_sentence(text):
    assert not passing(BUDGET, text)
