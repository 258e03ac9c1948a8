"""The manual's Python examples run, with scripted model replies."""

import re
from pathlib import Path

import pytest

from tests.scripted import KEY, fenced

PAGES = sorted((Path(__file__).parents[1] / "docs").glob("*.md"))
EXAMPLES = [
    code for page in PAGES for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.S)
]


@pytest.mark.parametrize("code", EXAMPLES, ids=range(len(EXAMPLES)))
def test_example(code, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_BASE", server.url("anthropic/"))
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    server.always_says(fenced("SELECT count(*) FROM orders"))
    names = {}
    exec(code, names)
    assert "ws" in names or "talk" in names
    if "answer" in names:
        assert names["answer"].rows == [(1400,)]
