"""Reads a source file, however it was saved, as text with ``\\n`` line ends."""

from __future__ import annotations

import codecs
import re
import stat
from pathlib import Path

from porter.diagnostics import PorterError
from porter.read.limits import MAX_FILE_BYTES

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CODING = re.compile(r"\A((?:[ \t]*(?:#.*)?\n)?[ \t]*#.*?coding[:=][ \t]*)([-\w.]+)")


def read_source(path: Path) -> str:
    """The file's text. A Python file's ``coding`` comment is changed to say UTF-8."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise PorterError(f"{path} is not a regular file.", "Replace it with one.")
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise PorterError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_FILE_BYTES:
        raise PorterError(
            f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB for a source file.",
            "Split it, or move it out of the source folder.",
        )
    text = decode(data, python=path.suffix == ".py")
    if "\0" in text:
        raise PorterError(f"{path} is not a text file.", "Save it as UTF-8.")
    return text


def decode(data: bytes, *, python: bool = False) -> str:
    marked = [encoding for mark, encoding in _MARKS if data.startswith(mark)]
    data = data.removeprefix(codecs.BOM_UTF8)
    coding = _CODING.match(data[:400].decode("latin-1").replace("\r", "")) if python else None
    for encoding in (*marked, "utf-8", *([coding[2]] if coding else []), "gb18030"):
        try:
            text = data.decode(encoding)
            break
        except (UnicodeError, LookupError):
            continue
    else:
        text = "".join(map(_decode_line, data.splitlines(keepends=True)))
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if coding and coding[2].lower() not in ("utf-8", "utf8"):
        text = _CODING.sub(r"\1utf-8", text)
    return text


def _decode_line(line: bytes) -> str:
    """For files that several editors have touched, each with its own encoding."""
    for encoding in ("utf-8", "gb18030"):
        try:
            return line.decode(encoding)
        except UnicodeError:
            continue
    return line.decode("latin-1")
