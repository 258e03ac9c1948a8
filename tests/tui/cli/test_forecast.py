"""`meadow forecast`, on series whose future is known."""

from datetime import date, timedelta

import pytest

from tests.sources import SERVERS, make

FLAGS = ["--table=Till-Roll", '--measure=sum("Net (EUR)")', "--by=month"]


def table(rows):
    values = ", ".join(f"('{day}', {amount})" for day, amount in rows)
    return f"""CREATE TABLE "Till-Roll" ("Sale Date" DATE, "Net (EUR)" INTEGER);
        INSERT INTO "Till-Roll" VALUES {values}"""


def monthly(count):
    """Each December is twice the other months."""
    months = (date(2020 + n // 12, n % 12 + 1, 1) for n in range(count))
    return table(
        (day, (200 if day.month == 12 else 100) + day.month * day.year % 5) for day in months
    )


@pytest.mark.parametrize("kind", ["sqlite", "duckdb", "csv", *SERVERS])
def test_the_season_goes_on_and_the_band_holds_the_forecast(meadow, tmp_path, kind):
    flags = [flag.replace('"', "`") for flag in FLAGS] if kind == "mysql" else FLAGS
    source = make(kind, monthly(58), tmp_path)
    found = meadow("forecast", *source, *flags, "--ahead=3", "--format=json").json
    assert found["columns"] == ["period", "actual", "forecast", "low", "high"]
    assert [row[0] for row in found["rows"][-3:]] == ["2024-11-01", "2024-12-01", "2025-01-01"]
    assert [row[2] for row in found["rows"][-3:]] == pytest.approx([102, 202, 102], rel=0.05)
    assert all(low < value < high for _, _, value, low, high in found["rows"][-3:])
    assert "the same as last year" in found["summary"]


def test_an_unfinished_last_month_is_forecast_and_not_learnt_from(meadow, tmp_path):
    days = (date(2023, 1, 1) + timedelta(days=n) for n in range(375))
    source = make("duckdb", table((day, 10) for day in days), tmp_path)
    found = meadow("forecast", *source, *FLAGS, "--ahead=1", "--format=json").json
    period, actual, value, *_ = found["rows"][-1]
    assert (period, actual, value) == ("2024-01-01", None, pytest.approx(305, rel=0.05))
    assert "the data ends on 10 January 2024" in found["summary"]


def test_too_short_a_history_is_refused(meadow, tmp_path):
    said = meadow("forecast", *make("duckdb", monthly(5), tmp_path), *FLAGS, "--ahead=3").err
    assert "it has 5 whole months, and this forecast needs 8" in said


def test_the_band_is_no_narrower_than_the_methods_own_misses(meadow, tmp_path):
    rows = [(date(2022 + n // 12, n % 12 + 1, 1), round(100 * 1.3**n)) for n in range(21)]
    source = make("duckdb", table(rows[:-1]), tmp_path)
    found = meadow("forecast", *source, *FLAGS, "--ahead=1", "--format=json").json
    *_, value, _, high = found["rows"][-1]
    miss = found["summary"].split("off by ")[1].split()[0]
    assert high - value > float(miss.replace(",", ""))
    assert "It was too low in every test." in found["summary"]


def test_a_date_column_is_named_without_quotes_and_rows_with_no_date_are_told_of(meadow, tmp_path):
    source = make("duckdb", f"{monthly(30)}, (NULL, 1234)", tmp_path)
    done = meadow("forecast", *source, *FLAGS, "--ahead=1", "--time=Sale Date")
    assert "rows with no date happened. They come to 1,234" in done.out
