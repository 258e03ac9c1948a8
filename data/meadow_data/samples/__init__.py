"""Two invented sales databases, written by scripts/make_samples.py."""

from pathlib import Path

SAMPLES = {
    "sample:sales": Path(__file__).with_name("sales.sqlite"),
    "sample:untidy": Path(__file__).with_name("untidy_sales.sqlite"),
}
DEFINITIONS = {name: path.with_suffix(".toml") for name, path in SAMPLES.items()}
"""The memory files that they come with."""
