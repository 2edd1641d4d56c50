"""Moves a file's CUDA work to Paddle's stream, and makes ``exit`` throw.

torch works on CUDA's default stream unless told otherwise, so extensions get away with naming
none. Paddle never does.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from porter.emit.cpp.patterns import Code
from porter.emit.cpp.sites import Render, Site, arguments
from porter.model.tokens import Tokens

_STREAM = "port::stream()"
_DEFAULT_STREAMS = ("0", "NULL", "nullptr", "cudaStreamDefault", "cudaStreamLegacy")
_RENAMED = {"cudaMemcpy": "port::memcpy", "cudaMemset": "port::memset", "exit": "port::exit"}
_TO_SYMBOL = ("cudaMemcpyToSymbolAsync", (None, None, None, "0", "cudaMemcpyHostToDevice"))
_FROM_SYMBOL = ("cudaMemcpyFromSymbolAsync", (None, None, None, "0", "cudaMemcpyDeviceToHost"))
# The function to call, and the defaults of the parameters before its stream.
_STREAMED: dict[str, tuple[str, Sequence[str | None]]] = {
    "cudaMemcpyAsync": ("cudaMemcpyAsync", (None,) * 4),
    "cudaMemsetAsync": ("cudaMemsetAsync", (None,) * 3),
    "cudaMemcpyToSymbol": _TO_SYMBOL,
    "cudaMemcpyToSymbolAsync": _TO_SYMBOL,
    "cudaMemcpyFromSymbol": _FROM_SYMBOL,
    "cudaMemcpyFromSymbolAsync": _FROM_SYMBOL,
    "cudaStreamSynchronize": ("cudaStreamSynchronize", ()),
    "cudaEventRecord": ("cudaEventRecord", (None,)),
    "cudaLaunchCooperativeKernel": ("cudaLaunchCooperativeKernel", (None, None, None, None, "0")),
    "cudaLaunchKernel": ("cudaLaunchKernel", (None, None, None, None, "0")),
}


def stream_sites(tokens: Tokens) -> Iterator[Site]:
    for index, token in enumerate(tokens.items):
        if token.text == "<<<":
            yield from _launch(tokens, index)
        elif token.text == "device" and tokens.source(index - 2, index) == "thrust::device":
            yield _replace(index, index, f"cuda::par.on({_STREAM})")
        elif token.text == "cudaStream_t" and tokens[index + 2].text == "=":
            if tokens[index + 3].text in _DEFAULT_STREAMS:
                yield _replace(index + 3, index + 3, _STREAM)
        elif token.text in _RENAMED and _is_call(tokens, index):
            yield _replace(tokens.name_start(index), index, _RENAMED[token.text])
        elif token.text in _STREAMED and _is_call(tokens, index):
            yield _streamed(tokens, index)


def _is_call(tokens: Tokens, index: int) -> bool:
    first = tokens.name_start(index)
    before = tokens[first - 1]
    declares = before.kind == "name" and before.text not in ("else", "return", "do")
    is_macro_body = before.directive >= 0 and first == before.directive + 3
    return (
        tokens[index + 1].text == "("
        and index + 1 in tokens.partner
        and tokens.source(first, index - 1) in ("", "::", "std::")
        and before.text not in (".", "->")
        and (not declares or is_macro_body or before.directive != tokens[index].directive)
    )


def _replace(first: int, last: int, text: str) -> Site:
    return Site(first, last, range(0), lambda _: Code(text))


def _launch(tokens: Tokens, opening: int) -> Iterator[Site]:
    closing = tokens.launch_end(opening)
    settings = tokens.split(opening, closing)
    if len(settings) == 4:
        if tokens.source(*settings[3]) in _DEFAULT_STREAMS:
            yield _replace(*settings[3], _STREAM)
    elif len(settings) in (2, 3):
        yield _replace(closing, closing, ", 0" * (3 - len(settings)) + f", {_STREAM}>")


def _streamed(tokens: Tokens, index: int) -> Site:
    name, defaults = _STREAMED[tokens[index].text]

    def render(text: Render) -> Code | None:
        given = [
            each.before + each.text + each.after for each in arguments(tokens, index + 1, text)
        ]
        missing = defaults[len(given) :]
        has_stream = (
            len(given) > len(defaults)
            and tokens.source(*tokens.split(index + 1)[-1]) not in _DEFAULT_STREAMS
        )
        if None in missing or has_stream:
            return None
        filled = [*given[: len(defaults)], *(f" {default}" for default in missing), f" {_STREAM}"]
        return Code(f"{name}({','.join(filled).lstrip(' ')})")

    return Site(index, tokens.partner[index + 1], range(0), render)
