"""Stands in for the names of CUDA and its libraries that porter does not declare.

clang drops an expression that holds an unknown name, and any tensor call inside it. So the name is
overwritten with one of ``templates/parse/opaque.h``, which keeps every offset, and parsed again.
"""

from __future__ import annotations

import re
import string
import zlib
from collections.abc import Collection, Iterator
from typing import NamedTuple

from porter.model.tokens import Tokens

_UNKNOWN = re.compile(
    r"(?:use of undeclared identifier|unknown type name|no template named"
    r"|no (?:member|type|template) named|no matching function for call to(?= '__)) '(\w+)'"
    r"(?: in (?:namespace )?'(\w*))?"
)
_LIBRARIES = (
    "std", "thrust", "cub", "cuda", "nvcuda", "cooperative_groups", "nvtx3", "nv", "porter",
)  # fmt: skip
_TORCH_GLOBAL = re.compile(
    r"(?:AT_|ATEN_|TORCH_|STABLE_TORCH|AOTI|aoti_|C10_|CAFFE|FLAGS_caffe2|TH[CA-Z]|_?Py|PYBIND11_"
    r"|gpuAtomic|WARP_(?:SHFL|BALLOT|SYNC)|CUDA_KERNEL_(?:ASSERT|LOOP)|CUDABLAS_)\w*"
    r"|ACTIVE_MASK|doLdg|CUB_WRAPPER|MAX_TENSORINFO_DIMS|[DV]?LOG(?:_IF)?|D?CHECK(?:_[A-Z]{2})?"
    r"|INFO|WARNING|FATAL|(?:DECLARE|DEFINE|REGISTER(?:_\w+)?)_DISPATCH"
)
_CUDA_GLOBAL = re.compile(
    r"(?:__[a-z]|cu[A-Z]|cu(?:da|blas|dnn|fft|file|pti|rand|solver|sparse|tensor|uint)|CU[a-z_]"
    r"|CU(?:B|BLAS|BLASLT|DA|DART|DNN|FFT|RAND|SOLVER|SPARSE|TENSOR)_|THRUST_|_CG_|_CCCL_"
    r"|BLOCK_(?:LOAD|STORE|SCAN|REDUCE)_|nccl|NCCL_|npp|nv(?:_|ml|rtc|tx|jpeg)|NV(?:ML|RTC|TX)?_"
    r"|[Oo]ptix|OPTIX_|atomic[A-Z]|(?:tex|surf)[123C]"
    r"|make_(?:cu|half|bfloat|u?(?:char|short|int|long)|float|double))\w*"
    r"|(?:r?norm(?:[34]d|cdf|cdfinv)|erfc?inv|erfcx|rcbrt|rhypot|(?:sin|cos|sincos)pi)f?|r?normf"
    r"|cyl_bessel_i[01]f?|u?ll(?:min|max)|h(?:exp|log)(?:2|10)|htanh|h2[a-z]+\d*"
)
_LIBRARY_OPENED = re.compile(
    r"using\s+namespace\s+(?:::)?(?:thrust|cub|cuda|nvcuda|wmma|cooperative_groups|cg)\b"
)
_DIGITS = string.ascii_letters + string.digits
_BEFORE_TYPE = ("typedef", "typename", "const", "struct", "new", "static", "__shared__", "public")
_AFTER_TYPE = ("const", "__restrict__", "__restrict", ")", ">", ",", "*", "&", ";")


class Name(NamedTuple):
    scope: str  # the first word of the qualified name; empty if it has only one
    word: str


def is_torch_global(word: str) -> bool:
    return bool(_TORCH_GLOBAL.fullmatch(word))


def opens_library(text: str) -> bool:
    return "using" in text and bool(_LIBRARY_OPENED.search(text))


def unknown_name(message: str, tokens: Tokens, offset: int, any_word: bool) -> Name | None:
    """The library's name that an error is about. With ``any_word``, it needs no telling prefix."""
    match, index = _UNKNOWN.match(message), tokens.at(offset)
    if not match or tokens[index].text != match[1] or _is_member(tokens, index):
        return None
    name = _name_at(tokens, index)
    if match[2] or name.scope:
        return name if match[2] in _LIBRARIES else None
    if tokens[index + 1].text == "::":
        return name if name.word in _LIBRARIES else None
    is_library = (any_word and not name.word.isupper()) or _CUDA_GLOBAL.fullmatch(name.word)
    return name if is_library and not is_torch_global(name.word) else None


class StandIns:
    """Each unknown type gets a class of its own, the same in all units, so overloads stay apart."""

    def __init__(self, names: Collection[Name]) -> None:
        self._names = names
        self._types: set[int] = set()

    def declarations(self) -> str:
        """Of the types that ``overwrite`` has used."""
        return "".join(f"using {_label(n)} = porter::opaque<{n}>;\n" for n in sorted(self._types))

    def overwrite(self, text: str, tokens: Tokens) -> str:
        """``text`` has the offsets of ``tokens``."""
        pieces, position = [], 0
        for first, last in _uses(tokens, self._names):
            start, end = tokens[first].start, tokens[last].end
            blank = re.sub(r"[^\\\n]", " ", text[start:end])
            word = self._stand_in(tokens, first, last)
            if start >= position and blank.startswith(" " * len(word)):
                pieces += [text[position:start], word, blank[len(word) :]]
                position = end
        return "".join(pieces) + text[position:]

    def _stand_in(self, tokens: Tokens, first: int, last: int) -> str:
        if _is_type(tokens, first, last):
            number = zlib.crc32(tokens.source(first, last).encode()) % len(_DIGITS) ** 3
            self._types.add(number)
            return _label(number)
        if tokens[last + 1].text != "(":
            return "$v"
        is_c_function = first == last and _CUDA_GLOBAL.fullmatch(tokens[first].text)
        return "$c" if is_c_function else "$f"


def _label(number: int) -> str:
    return "$" + "".join(_DIGITS[number // len(_DIGITS) ** n % len(_DIGITS)] for n in range(3))


def _is_member(tokens: Tokens, index: int) -> bool:
    return tokens[index - 1 - (tokens[index - 1].text == "template")].text in (".", "->")


def _name_at(tokens: Tokens, index: int) -> Name:
    first = tokens.name_start(index)
    first += tokens[first].text == "::"
    return Name(tokens[first].text if first < index else "", tokens[index].text)


def _uses(tokens: Tokens, names: Collection[Name]) -> Iterator[tuple[int, int]]:
    """The first and last token of each use, with its scopes, template arguments and members."""
    words = {name.word for name in names if name.word in tokens.text}
    for index, token in enumerate(tokens.items if words else ()):
        if token.text not in words or _name_at(tokens, index) not in names:
            continue
        is_code = token.directive < 0 or (
            tokens[token.directive + 1].text == "define" and index > token.directive + 2
        )
        first, last = tokens.name_start(index), index
        while True:
            if tokens[last + 1].text == "<" and last + 1 in tokens.partner:
                last = tokens.partner[last + 1]
            step = 2 + (tokens[last + 2].text == "template")
            if tokens[last + 1].text != "::" or tokens[last + step].kind != "name":
                break
            last += step
        if is_code and not _is_member(tokens, index):
            yield first - (tokens[first - 1].text == "typename"), last


def _is_type(tokens: Tokens, first: int, last: int) -> bool:
    """As far as the neighbours tell."""
    before, after, beyond = tokens[first - 1], tokens[last + 1], tokens[last + 2]
    if after.directive == tokens[last].directive and (after.kind == "name" or after.text == "{"):
        return True
    if tokens[first].text == "typename" or before.text in _BEFORE_TYPE:
        return after.text != "(" or before.text == "new"
    if before.text == "=" and tokens[first - 3].text == "using":
        return True
    if after.text in ("*", "&", "&&"):
        declares = before.text in (";", "{", "}", "(", ",") and beyond.kind == "name"
        return beyond.text in _AFTER_TYPE or (declares and not tokens[last].text.isupper())
    if before.text == "(" and after.text == ")" and tokens[first - 2].kind != "name":
        return beyond.kind in ("name", "number") or beyond.text == "("
    closing = last + 1
    while tokens[closing].text == ",":  # on to the end of the list
        closing += 2
    is_argument = tokens[closing].text == ">" and tokens.partner.get(closing, closing) < first
    return is_argument and not tokens[last].text.isupper()
