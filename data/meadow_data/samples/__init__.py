"""Invented data, written by scripts/make_samples.py and scripts/make_tea_sample.py."""

from pathlib import Path

SAMPLES = {
    "sample:sales": Path(__file__).with_name("sales.sqlite"),
    "sample:untidy": Path(__file__).with_name("untidy_sales.sqlite"),
    "sample:tea": Path(__file__).with_name("tea"),
}
DEFINITIONS = {name: path.with_suffix(".toml") for name, path in SAMPLES.items()}
"""The memory files that they come with."""

EXAMPLES = {
    "sample:tea": {
        "Try a wrong join, and see it caught": (
            "SELECT sum(amount) AS sales_2025 FROM orders JOIN budget_long USING (region) "
            "WHERE year(order_date) = 2025"
        )
    }
}
"""The queries that a sample offers on the app's first screen, by their titles."""
