"""Check an export's path and write to it atomically. No file is replaced without consent."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from meadow_data import MeadowError
from meadow_data.common import replacing
from meadow_data.sources import includes

PAGE = ".html"
WORKBOOK = ".xlsx"
REPORTS = (PAGE, WORKBOOK)
PICTURES = (".svg", ".png")


class AlreadyThere(MeadowError):
    """The file exists. The user may agree to replace it."""


def checked_target(name: str, endings: Collection[str], source: str, overwrite: bool) -> Path:
    """Return the path that the user named, or raise `MeadowError` if it cannot be used.

    It must have one of the `endings`, be in an existing folder, and not be part of `source`, the
    workspace's source. Raises `AlreadyThere` if the file exists and `overwrite` is false.
    """
    path = Path(os.path.expanduser(name.strip()))  # noqa: PTH111 - Path's own raises on "~typo"
    if path.suffix.lower() not in endings:
        raise MeadowError(f"End the file's name in one of {', '.join(endings)}, for its format.")
    try:
        if not path.parent.is_dir():
            raise MeadowError(f"There is no folder {path.parent}.")
        if includes(source, path) or (path.exists() and not path.is_file()):
            raise MeadowError(f"{path} is a source or a folder, and is never replaced.")
        if path.exists() and not overwrite:
            raise AlreadyThere(f"{path} exists already.")
    except (OSError, ValueError) as error:
        raise MeadowError(f"{path} cannot be used: {getattr(error, 'strerror', error)}.") from None
    return path


def command_target(name: str, endings: Collection[str], source: str, force: bool) -> Path:
    """Return the path as `checked_target` does, but advise --force if the file exists."""
    try:
        return checked_target(name, endings, source, force)
    except AlreadyThere as error:
        raise MeadowError(f"{error} Pass --force to replace it.") from None


@contextmanager
def writing(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a temporary path to write to, which takes the place of `path` if all goes well.

    An `OSError` is raised as a `MeadowError`.
    """
    try:
        with replacing(path) as draft:
            yield draft
            if path.exists() and not overwrite:
                raise AlreadyThere(f"{path} was made while the export ran, and is left as it is.")
    except OSError as error:
        raise MeadowError(f"{path} cannot be written: {error.strerror or error}.") from None
