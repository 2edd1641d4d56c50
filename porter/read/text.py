"""Reads a source file, however it was saved, as text with ``\\n`` line ends."""

from __future__ import annotations

import hashlib
import logging
import re
import stat
from pathlib import Path

from bs4.dammit import UnicodeDammit

from porter.diagnostics import PorterError
from porter.read.limits import MAX_FILE_BYTES

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it warns about an empty file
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


def source_digest(path: Path) -> str:
    """The same however the file was saved."""
    lines = [line.rstrip() for line in read_source(path).rstrip().split("\n")]
    return hashlib.sha256("\n".join(lines).encode(errors="replace")).hexdigest()[:16]


def decode(data: bytes, *, python: bool = False) -> str:
    head = "\n".join(data[:400].decode("latin-1").splitlines())
    coding = _CODING.match(head) if python else None
    tried = ["utf-8", *([coding[2]] if coding else []), "gb18030", "latin-1"]
    content = data if data.strip(b"\xff\xfe") else b""  # a byte order mark alone is an empty file
    text = UnicodeDammit(content, user_encodings=tried).unicode_markup or ""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    coding = _CODING.match(text) if python else None  # a byte order mark may have hidden it
    if coding and coding[2].lower() not in ("utf-8", "utf8"):
        text = _CODING.sub(r"\1utf-8", text)
    return text
