"""Opening a text file, whether gzipped or not, in whatever encoding it has."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from meadow_data.files.sheet import Sheet, Unreadable
from meadow_data.support.encodings import guess_encoding

_SAMPLE_BYTES = 2**25
_CERTAIN = ("utf-8", "utf-8-sig", "utf-16", "utf-32")
_LIKELY = {"cp1252": "Windows-1252", "utf-16-le": "UTF-16", "utf-16-be": "UTF-16"}


@contextmanager
def open_text(path: Path, sheet: Sheet) -> Iterator[IO[str]]:
    chosen = encoding = sheet.options.get("encoding")
    try:
        with _open_bytes(path) as raw:
            encoding = chosen or guess_encoding(raw.read(_SAMPLE_BYTES))
            if not chosen and encoding not in _CERTAIN:
                sheet.note(
                    f"It is not UTF-8, and was read as {_LIKELY.get(encoding, encoding)}. If its "
                    "text looks wrong, name another with --encoding.",
                    is_doubt=encoding not in _LIKELY,
                )
            raw.seek(0)
            is_utf8 = codecs.lookup(encoding).name == "utf-8"
            yield io.TextIOWrapper(raw, "utf-8-sig" if is_utf8 else encoding, newline="")
    except UnicodeError:
        raise Unreadable(
            f"is not text, or not all of it is {encoding}. If it is text, name its encoding with "
            "--encoding"
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise Unreadable("is damaged or cut off. Download or pack it again") from None


def _open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        is_gzip = file.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path)) if is_gzip else path.open("rb")
