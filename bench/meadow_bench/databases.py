"""Finding each question's database: in a folder as Spider and BIRD lay it out, or one for all."""

from collections.abc import Callable, Sequence
from pathlib import Path

from meadow_bench.questions import Question
from meadow_data import MeadowError, Workspace
from meadow_data.samples import SAMPLES
from meadow_data.sources import as_path, is_pattern, is_server

_ENDINGS = (".sqlite", ".sqlite3", ".db", ".duckdb")
_USUAL_SUBFOLDERS = ("", "database", "dev_databases")


class Databases:
    def __init__(
        self,
        given: Sequence[str],
        questions: Sequence[Question],
        opener: Callable[[Sequence[str]], Workspace],
    ) -> None:
        self.open = opener
        self._given = tuple(given)
        self._folder = as_path(given[0]) if len(given) == 1 and as_path(given[0]).is_dir() else None
        self._files = {q.db_id: q.files for q in questions if q.files}
        needed = {q.db_id for q in questions if q.kind == "sql"} - {*SAMPLES, *self._files}
        if needed and not given:
            raise MeadowError("These questions need their databases. Give the folder with --db.")
        for source in given:
            path = as_path(source)
            if not (is_server(source) or path.exists() or is_pattern(path)):
                raise MeadowError(f"{path} does not exist. Correct --db.")
        self._is_one_source = self._folder is None or needed <= {"", self._folder.resolve().name}
        if not self._is_one_source and not any(map(self.suite, needed)):
            raise MeadowError(
                f"{self._folder} has none of the databases, such as {min(needed)}/{min(needed)}"
                ".sqlite. Correct --db."
            )

    def suite(self, db_id: str) -> list[tuple[str, ...]]:
        """Each database as its sources: the main one, if it exists, then a test suite's others."""
        if db_id in SAMPLES:
            return [(db_id,)]
        if db_id in self._files:
            return [self._files[db_id]]
        for subfolder in _USUAL_SUBFOLDERS:
            if self._folder and (found := _files(self._folder / subfolder, db_id)):
                return [(str(path),) for path in found]
        return [self._given] if self._is_one_source else []


def _files(folder: Path, db_id: str) -> list[Path]:
    if not db_id or Path(db_id).name != db_id:
        return []
    own = folder / db_id
    inside = sorted(own.iterdir()) if own.is_dir() else []
    found = [
        path
        for path in inside
        if path.suffix in _ENDINGS and path.name[0] != "." and path.stat().st_size
    ]
    found = found or [path for end in _ENDINGS if (path := folder / f"{db_id}{end}").is_file()][:1]
    return sorted(found, key=lambda path: path.stem != db_id)
