"""Prompts are the Markdown files in this folder."""

from pathlib import Path
from string import Template


def prompt(name: str, **values: object) -> str:
    """Raises `KeyError` if a variable is missing."""
    text = Path(__file__).with_name(f"{name}.md").read_text(encoding="utf-8")
    return Template(text).substitute(values).strip()


def query_guide(engine: str) -> str:
    """How to write and present a query, for every agent that may give one."""
    return prompt("query_guide", engine=engine)
