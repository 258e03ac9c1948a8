"""Opening a text file, whether gzipped or not, in whatever encoding it has."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from meadow_data.files.sheet import Sheet, Unreadable
from meadow_data.support.display import stored

_SAMPLE_BYTES = 2**18
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
# Windows-1252 leaves five bytes undefined, which Windows itself passes through.
_AS_1252 = {0xDC00 + n: bytes([n]).decode("cp1252", "ignore") or chr(n) for n in range(128, 256)}


class Text:
    """Bytes that are not UTF-8 are read as Windows-1252, since files are often part each."""

    def __init__(self, file: IO[str], sheet: Sheet) -> None:
        self._file = file
        self._sheet = sheet
        self._has_told = False

    def __iter__(self) -> Iterator[str]:
        for line in self._file:
            yield line if line.isascii() else self._mended(line)

    def read(self, size: int) -> str:
        return self._mended(self._file.read(size))

    def _mended(self, text: str) -> str:
        text = text.removeprefix("\ufeff")
        found = _STRAY_BYTE.search(text)
        if found is None:
            return text
        text = text.translate(_AS_1252)
        if not self._has_told:
            self._has_told = True
            around = text[max(0, found.start() - 10) : found.end() + 10].strip()
            self._sheet.note(
                f"It is not UTF-8, and was read as Windows-1252, as in {stored(around)}. "
                "--encoding names another."
            )
        return text


@contextmanager
def open_text(path: Path, sheet: Sheet) -> Iterator[Text]:
    chosen = encoding = sheet.options.get("encoding")
    try:
        with _open_bytes(path) as raw:
            encoding = chosen or _encoding(raw.read(_SAMPLE_BYTES), sheet)
            raw.seek(0)
            errors = "surrogateescape" if encoding == "utf-8" and not chosen else "strict"
            yield Text(io.TextIOWrapper(raw, encoding, errors, newline=""), sheet)
    except UnicodeError:
        raise Unreadable(f"is not all {encoding} text. Name its encoding with --encoding") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise Unreadable("is damaged or cut off. Download or pack it again") from None


def _open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        is_gzip = file.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path)) if is_gzip else path.open("rb")


def _encoding(sample: bytes, sheet: Sheet) -> str:
    for mark, encoding in _MARKS.items():
        if sample.startswith(mark):
            return encoding
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) > len(sample) / 10 and min(even, odd) < max(even, odd) / 10:
        sheet.note("It was read as UTF-16. --encoding names another.")
        return "utf-16-le" if odd > even else "utf-16-be"
    if len(re.findall(rb"[\0-\x08\x0e-\x19]", sample.rstrip(b"\0"))) > max(50, len(sample) / 50):
        raise Unreadable("is not text. If it is packed or of another format, give it as a CSV file")
    strays = "".join(re.findall("[\udc80-\udcff]", sample.decode("utf-8", "surrogateescape")))
    high = b"".join(re.findall(rb"[\x80-\xff]", sample))
    in_runs = b"".join(re.findall(rb"[\x80-\xff]{3,}", sample))
    # Western text has an accent here and there. Other scripts fill whole words.
    if len(strays) > max(3, len(high) / 3) and len(in_runs) > len(high) / 3:
        from charset_normalizer import from_bytes

        if best := from_bytes(sample[: sample.rfind(b"\n") + 1 or None]).best():
            sheet.note(
                f"It is not UTF-8, and was guessed to be {best.encoding}. If its text looks wrong, "
                "name another with --encoding.",
                is_doubt=True,
            )
            return best.encoding
    return "utf-8"
