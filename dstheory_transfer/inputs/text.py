"""Text files, gzipped or not: read them, and write others in the same encoding."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from dstheory_transfer.inputs.base import damaged

_BOM = "\ufeff"
_MARKED = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")  # UTF-32's mark starts with UTF-16's


class TextFile:
    """Its encoding is that of its byte-order mark, or else the given one, or else UTF-8. Nothing is guessed."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self._path, self._gzipped = path, path.suffix.lower() == ".gz"
        with self._bytes() as stream:
            start = stream.read(4)
        marked = next((name for name in _MARKED if start.startswith(_BOM.encode(name))), None)
        self._bom, self._encoding = _BOM if marked else "", marked or encoding or "utf-8"
        try:
            self._encoding = codecs.lookup(self._encoding).name.removesuffix("-sig")
            " ".encode(self._encoding)  # there are also codecs such as "hex"
        except LookupError:
            raise ValueError(f"--encoding must name an encoding, such as cp1252; got {encoding!r}") from None
        with self.reader() as text:
            if "\0" in text.read(2):  # UTF-16 without its mark is valid UTF-8
                raise self._not_text("it starts with a zero byte")

    @contextmanager
    def _bytes(self) -> Iterator[Any]:
        try:
            with gzip.open(self._path) if self._gzipped else self._path.open("rb") as stream:
                yield stream
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise damaged("gzip", error) from None

    @contextmanager
    def reader(self) -> Iterator[IO[str]]:
        """Give the text after the byte-order mark, with its line ends as they are."""
        try:
            with self._bytes() as stream, io.TextIOWrapper(stream, self._encoding, newline="") as text:
                text.read(len(self._bom))
                yield text
        except UnicodeDecodeError as error:
            near = error.object[max(0, error.start - 10) : error.end + 10]
            if error.reason in ("unexpected end of data", "truncated data"):
                raise ValueError(f"the file is cut short within a character, after {near!r}") from None
            raise self._not_text(f"near {near!r}") from None
        except UnicodeError as error:
            raise self._not_text(str(error)) from None

    @contextmanager
    def writer(self, path: Path) -> Iterator[IO[str]]:
        # gzip's default level would take longer than the whole selection.
        with (
            gzip.open(path, "wb", compresslevel=1) if self._gzipped else path.open("wb") as stream,
            io.TextIOWrapper(stream, self._encoding, newline="") as text,
        ):
            text.write(self._bom)
            yield text

    def _not_text(self, why: str) -> ValueError:
        return ValueError(
            f"this is not {self._encoding.upper()} text ({why}); "
            "name its encoding with --encoding, such as cp1252 or utf-16-le"
        )
