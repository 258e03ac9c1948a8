import json

import pytest

from tests.databases import create

PETS = """
CREATE TABLE pets (id INTEGER PRIMARY KEY, name TEXT, kind TEXT, weight REAL);
INSERT INTO pets VALUES (1, 'Rex', 'dog', 30.5), (2, 'Tom', 'cat', 4.25), (3, 'Fido', 'dog', 11),
    (4, 'Nemo', 'fish', 0.1), (5, 'Kit', 'cat', 3), (6, 'Zed', 'axolotl', NULL);
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    """A working folder with db/pets/pets.sqlite, as Spider lays it out."""
    (tmp_path / "db/pets").mkdir(parents=True)
    create(tmp_path / "db/pets/pets.sqlite", "sqlite", PETS)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def gold(here):
    def written(*queries, **fields):
        items = [
            {"db_id": "pets", "question": f"Question number {index}?", "query": query, **fields}
            if isinstance(query, str)
            else query
            for index, query in enumerate(queries)
        ]
        (here / "gold.json").write_text(json.dumps(items))
        return "gold.json"

    return written


@pytest.fixture
def evaluate(meadow, here):
    """`pred` is a path, or the lines of a file."""

    def run(pred, *flags, gold="gold.json", db="db", format="json"):
        if isinstance(pred, list):
            (here / "pred.txt").write_text("".join(f"{line}\n" for line in pred))
            pred = "pred.txt"
        where = ["--db", db] if db else []
        return meadow(
            "bench", "evaluate", "--gold", gold, "--pred", pred, *where, "--format", format, *flags
        )

    return run
