"""Lets a host compiler build CUDA sources against ``templates/cuda_on_cpu``."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from porter.build import builder, narrowing, ptx, toolkit
from porter.build.builder import BuildError
from porter.build.staging import NeedsGpu, after_precompiled
from porter.build.tokens import Tokens
from porter.build.toolkit import runtime_folder as runtime_folder
from porter.build.toolkit import runtime_object as runtime_object

# The project's own code must see a CUDA compiler; the frameworks' headers must not.
_RENAMED = {
    "__CUDACC__": "CUDA_ON_CPU_CUDACC",
    "__NVCC__": "CUDA_ON_CPU_CUDACC",
    "__CUDA_ARCH__": "CUDA_ON_CPU_ARCH",
    "PADDLE_WITH_CUDA": "PORTER_CUDA_ON_CPU",
}
_LINKED_VARIABLE = re.compile(rb"\bextern\s+__(constant|device|managed)__[^(;]*;")
FLAGS = ("-fPIC", "-O1", "-w", "-fno-strict-aliasing", "-fwrapv", "-ffp-contract=off")
# For a short kernel, a call for each thread would cost more than its arithmetic.
_INLINING = (
    "-fno-semantic-interposition",
    "-finline-small-functions",
    "-finline-functions",
    "--param=max-inline-insns-auto=40",
)
NOTE = "Kernels ran on the CPU: launches, shared memory and device names were rewritten."


def rewrite_kernels(tokens: Tokens) -> None:
    for opener, closer in launches(tokens):
        _rewrite_launch(tokens, opener, closer)
    kernels = {kernel_name(tokens, index) for index in tokens.find("__global__")}
    if tokens.find("cudaLaunchKernel", "cudaLaunchCooperativeKernel"):
        kernels |= set(_prototypes(tokens))
    for index in tokens.find(*kernels - {""}):
        _note_cast(tokens, index)
    for index in tokens.find("__shared__"):
        _rewrite_shared(tokens, index)
    if tokens.find("__device__", "__global__"):
        for index in tokens.find("volatile"):
            _keep_in_lockstep(tokens, index)
    for index in tokens.find("__device__", "__constant__", "__managed__"):
        _keep_to_unit(tokens, index)
    for index in tokens.find("operator"):  # torch's Half has this conversion only under nvcc
        if tokens.words[index - 1 : index + 4] == [".", "operator", "__half", "(", ")"]:
            start = tokens.postfix_start(index)
            tokens.output[start] = f"__half({tokens.output[start]}"
            tokens.output[index - 1 : index + 3] = [""] * 4
    for index in tokens.find("asm", "__asm__", "__asm"):
        ptx.rewrite(tokens, index)
    for index in tokens.find("__noinline__"):
        if tokens[index - 1] != "(":
            tokens.output[index] = ""


def rename_macros(tokens: Tokens) -> None:
    for index in tokens.find(*_RENAMED):
        tokens.output[index] = _RENAMED[tokens[index]]


def launches(tokens: Tokens) -> Iterator[tuple[int, int]]:
    """Where the ``<<<`` and the ``>>>`` of each launch start."""
    for opener in tokens.find("<"):
        if tokens[opener + 1] == tokens[opener + 2] == "<" and tokens[opener - 1] != "operator":
            closer = opener + 3
            while tokens[closer] not in ("", ";"):
                if tokens.words[closer : closer + 4] == [">", ">", ">", "("]:
                    yield opener, closer
                    break
                closer = (tokens.partner(closer) if tokens[closer] in "([{" else closer) + 1


def _rewrite_launch(tokens: Tokens, opener: int, closer: int) -> None:
    """``k<<<c>>>(a)`` becomes ``launch([&](auto&... x) { k(x...); }).on(c)(a)``."""
    start = tokens.postfix_start(opener - 1)
    tokens.output[start] = f"::cuda_on_cpu::launch([&](auto&... cuda_args) {{ {tokens[start]}"
    tokens.output[opener : opener + 3] = ["(cuda_args...); }).on(", "", ""]
    tokens.output[closer : closer + 3] = [")", "", ""]
    for index in range(closer + 4, tokens.partner(closer + 3)):
        if tokens[index] == "NULL":  # would otherwise be passed on as a long
            tokens.output[index] = "nullptr"


def kernel_name(tokens: Tokens, index: int) -> str:
    while tokens[index] not in ("", ";", "{"):
        if tokens[index + 1] == "(":
            if not tokens[index].startswith(("__", "C10_LAUNCH_BOUNDS")):
                return tokens[index] if tokens[index].isidentifier() else ""
            index = tokens.partner(index + 1)
        index += 1
    return ""


def _prototypes(tokens: Tokens) -> Iterator[str]:
    """The functions that may be kernels: a host file declares those without ``__global__``."""
    for index in tokens.find("void"):
        if tokens[index + 1].isidentifier() and tokens[index + 2] == "(":
            closer = tokens.partner(index + 2)
            if tokens[closer + 1] == ";" and not {"&", "&&"} & {*tokens.words[index:closer]}:
                yield tokens[index + 1]


def _note_cast(tokens: Tokens, name: int) -> None:
    """``(void*)k`` passes through a class that remembers how to call ``k``."""
    start = tokens.postfix_start(name)
    start -= tokens[start - 1] == "&"
    before = "".join(tokens.words[max(start - 4, 0) : start])
    if before.endswith(("void*)", "void*)(", "void*>(")):
        tokens.output[start] = f"(void*)(::cuda_on_cpu::Erased){tokens.output[start]}"


def _keep_to_unit(tokens: Tokens, index: int) -> None:
    """nvcc never links a device function or variable with a namesake in another file."""
    start = end = index
    while tokens[start - 1] not in ("", ";", "{", "}", "#"):
        start -= 1
    if tokens[start - 1] == "#":
        start = next((i for i in range(start, index + 1) if tokens.starts_line(i)), start)
    while tokens[end] not in ("", ";", "(", "{", "#", "="):
        is_aligned = tokens[end] in ("__align__", "alignas") and tokens[end + 1] == "("
        end = (tokens.partner(end + 1) if is_aligned else end) + 1
    head = set(tokens.words[start:end])
    if head & {"__host__", "extern", "define", "template"} or tokens[index - 1] == "]":
        return
    if tokens[end] == "(" or "operator" in head:
        if tokens[index] == "__device__" and not head & {"]", "::"}:
            tokens.output[index] = "CUDA_ON_CPU_LOCAL"
    elif tokens[end] in (";", "=", "{") and not head & {"__shared__", "static"}:
        is_marked = "CUDA_ON_CPU_OWN" in tokens.output[start:index]
        tokens.output[index] = "" if is_marked else "CUDA_ON_CPU_OWN"


def _keep_in_lockstep(tokens: Tokens, index: int) -> None:
    """Old kernels rely on a warp's lanes storing to a volatile array all at the same moment."""
    while tokens[index + 1] not in ("", ";", ",", "(", ")", "[", "="):
        index += 1
    name, end, depth = tokens[index], index, 0
    is_parameter = tokens[tokens.enclosing(index)] == "("
    while tokens[end] and depth >= is_parameter * (tokens[end] == "}"):
        end += 1
        depth += (tokens[end] == "{") - (tokens[end] == "}")
        if is_parameter and depth == 0 and tokens[end] == ";":
            return
    for start in range(index + 1, end):
        if tokens[start] != name or tokens[start + 1] != "[":
            continue
        sign = start + 1
        while tokens[sign] == "[":
            sign = tokens.partner(sign) + 1
        sign += tokens[sign] in ("+", "-", "*", "/", "|", "&", "^")
        is_statement = tokens[start - 1] in (";", "{", "}", ")", "else")
        if (
            is_statement
            and tokens[sign] == tokens.output[sign] == "="
            and ";" in tokens.words[sign:end]
        ):
            tokens.output[sign] = "= ::cuda_on_cpu::in_step(("
            tokens.output[tokens.words.index(";", sign)] = ")), ::cuda_on_cpu::step();"


def _rewrite_shared(tokens: Tokens, index: int) -> None:
    """Blocks run one after another, so a static variable serves as their shared memory."""
    start = end = index
    while tokens[start - 1].isidentifier() and not tokens.starts_line(start):
        start -= 1
    while tokens[end] not in ("", ";", "[", "#"):
        end += 1
    if tokens[start] == "define" and tokens[start + 1] == "__shared__":
        return
    specifiers = {tokens[position]: position for position in range(start, end)}
    tokens.output[index] = "" if specifiers.keys() & {"static", "extern"} else "static"
    if "extern" in specifiers and tokens[end] == "[":
        tokens.output[specifiers["extern"]] = "static"
        tokens.output[end - 1] = f"(&{tokens[end - 1]})"
        while tokens[end] == "[":
            end = tokens.partner(end) + 1
        tokens.output[end - 1] += " = ::cuda_on_cpu::DynamicShared()"


def unit_flags(
    root: Path, source: str, include_dirs: Sequence[str], own: Iterable[str]
) -> list[str]:
    """The flags of one unit. Of the project's own, only those that decide what the code means."""
    flags = [flag for flag in own if flag.startswith(("-D", "-U")) and "AT_PARALLEL" not in flag]
    flags = after_precompiled(flags)
    tag = builder.digest(source)[:8]
    flags.append(f'-DCUDA_ON_CPU_LOCAL=__attribute__((abi_tag("u{tag}")))')
    if source.endswith(".cu"):
        flags += ["-DCUDA_ON_CPU_CUDACC", "-DCUDA_ON_CPU_ARCH=800", "-fpermissive", "-x", "c++"]
        flags += _INLINING
    names, foreign = builder.included(root, source, include_dirs)
    text = b"\n".join((root / name).read_bytes() for name in sorted(names))
    flags.append("-DCUDA_ON_CPU_OWN=" + ("" if _LINKED_VARIABLE.search(text) else "static"))
    return flags + toolkit.include_flags(text, foreign, source.endswith(".cu"))


def host_command(flags: Sequence[str]) -> list[str]:
    return [*builder.compiler(), *FLAGS, *flags]


@contextlib.contextmanager
def limits_explained() -> Iterator[None]:
    try:
        yield
    except BuildError as error:
        headline, _, detail = str(error).partition("\n")
        feature = narrowing.feature_in(detail.partition("\n")[0])
        feature = feature or ("asm" if "Assembler messages" in error.log else None)
        if not feature:
            raise
        source = headline.removesuffix(" does not compile:")
        lacks_cccl = feature.startswith(("thrust", "cuda/")) and not toolkit.cccl_folder()
        other_way = f" or the package {toolkit.CCCL_PACKAGE}" * lacks_cccl
        message = f"{source} uses {feature}, which needs a GPU{other_way}.\n{detail}"
        raise NeedsGpu(message, error.log) from None
