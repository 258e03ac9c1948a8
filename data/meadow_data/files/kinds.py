"""Telling what a file or a folder holds."""

from pathlib import Path

from meadow_data.errors import SourceError

DATABASES = ("sqlite", "duckdb")
WHAT_TO_GIVE = (
    "Give a SQLite, DuckDB or Parquet file, a workbook, a zip archive, or a file ending in .csv, "
    ".tsv, .json or .jsonl."
)
DELTA_LOG = "_delta_log"

_TEXT = dict.fromkeys([".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ".xls"], "delimited")
_TEXT |= dict.fromkeys([".json", ".jsonl", ".ndjson"], "json")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# What marks the folder of a table whose log says which of its files count.
_TABLE_FORMATS = {
    DELTA_LOG: "Delta Lake",
    "metadata/*.metadata.json": "Iceberg",
    ".hoodie": "Hudi",
    "snapshot/snapshot-1*": "Paimon",
}


def kind_of_file(path: Path, start: bytes) -> str:
    """By content where a format has a mark, so that a wrong name does no harm."""
    ending = Path(path.name.lower().removesuffix(".gz")).suffix
    if not start:
        raise SourceError(f"{path} is empty. {WHAT_TO_GIVE}")
    if start.startswith(b"SQLite format 3\0"):
        return "sqlite"
    if start[8:12] == b"DUCK" and (ending not in _TEXT or b"\0" in start):
        return "duckdb"
    if start.startswith(b"PAR1") and (ending not in _TEXT or start[4:5] == b"\x15"):
        return "parquet"
    if start.startswith(b"PK") and ending == ".zip":
        return "archive"
    if start.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")) and ending in (*_WORKBOOKS, *_TEXT):
        return "workbook"
    if ending not in _TEXT:
        raise SourceError(f"{path} is not of a kind that Meadow reads. {WHAT_TO_GIVE}")
    return _TEXT[ending]


def table_format(folder: Path) -> str | None:
    return next((name for mark, name in _TABLE_FORMATS.items() if any(folder.glob(mark))), None)


def parts_of_table(folder: Path) -> tuple[Path, ...]:
    """Return the files of a folder that is one table: its log, or the parts that Spark writes."""
    if table_format(folder):
        return (*sorted(folder.glob(f"{DELTA_LOG}/*.json")), folder)
    inside = (path.name for path in folder.iterdir() if not path.name.startswith((".", "_")))
    is_one_table = folder.suffix == ".parquet" or all(
        "=" in name or (name.startswith("part-") and name.endswith(".parquet")) for name in inside
    )
    return tuple(sorted(folder.rglob("[!._]*.parquet"))) if is_one_table else ()


def require_loose(folder: Path) -> None:
    """Refuse Parquet files that belong to a table with a log, which may have removed them."""
    for place in [folder, *folder.parents]:
        if name := table_format(place):
            remedy = "Give that folder" if name == "Delta Lake" else "Export it to Parquet"
            raise SourceError(
                f"{place} is a table of {name}, whose files also hold rows that were deleted, and "
                f"are not read one by one. {remedy}."
            )
