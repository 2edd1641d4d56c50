"""Makes CPU tensors pass for CUDA ones, by exchanging the two devices' names in the source.

A test for CUDA becomes true and a test for the CPU false, so the code takes its GPU path. The
exception is an assertion that demands a CPU tensor: that tensor really is one.
"""

from __future__ import annotations

import re

from porter.build.tokens import Tokens

_TORCH = {
    "is_cuda": "is_cpu",
    "kCUDA": "kCPU",
    "CUDA": "CPU",
    "AutogradCUDA": "AutogradCPU",
    "AutocastCUDA": "AutocastCPU",
    "aoti_torch_device_type_cuda": "aoti_torch_device_type_cpu",
}
_PADDLE = {"is_gpu": "is_cpu", "is_gpu_place": "is_cpu_place", "GPU": "CPU", "kGPU": "kCPU"}
_ENUMS = ("DeviceType", "Backend", "AllocationType", "PlaceType", "DispatchKey")
_ALIAS = ("Device", "Type")
_ASSERTION = re.compile(r"assert|\w*(ASSERT|CHECK|ENFORCE)\w*")
_PLACE = "::cuda_on_cpu::AnyIndex<::phi::CPUPlace>"


def claim_cuda(tokens: Tokens, framework: str) -> None:
    to_cpu = _TORCH if framework == "torch" else _PADDLE
    to_gpu = {cpu: gpu for gpu, cpu in to_cpu.items()}
    for index in tokens.find("CUDA", "CPU"):
        if _is_macro_argument(tokens, index):
            tokens.output[index] = "CPU" if tokens[index] == "CUDA" else "CUDA"
    for index in tokens.find(*to_cpu, *to_gpu):
        word = tokens[index]
        if word.startswith("is_"):
            if tokens[index + 1] != "(" or not _is_library_call(tokens, index):
                continue
            negated = tokens[tokens.postfix_start(index) - 1] == "!"
            tested = True
        elif word == "CUDA" and tokens[index - 2] in ("at", "torch") and tokens[index + 1] == "(":
            tested = negated = False  # the old way to write a tensor's options
        elif word in ("CUDA", "GPU", "CPU") and not _is_enumerator(tokens, index):
            continue
        else:
            around = (tokens[tokens.postfix_start(index) - 1], tokens[index + 1])
            negated = "!=" in around
            tested = negated or "==" in around or "case" in around or _is_key(tokens, index)
        if (word in to_gpu) != negated and tested and _is_demanded(tokens, index):
            continue
        if word.startswith("is_") and tokens[index - 1] == "::":  # may lack its counterpart
            start = tokens.postfix_start(index)
            tokens.output[start] = f"!{tokens.output[start]}"
        elif word == "is_cuda" and tokens.words[index - 4 : index] == ["type", "(", ")", "."]:
            tokens.output[index - 4], tokens.output[index] = "device", "is_cpu"  # type() has none
        elif word in to_cpu:
            tokens.output[index] = to_cpu[word]
        elif tested:
            tokens.output[index] = to_gpu[word]
    if framework == "torch":
        for index in tokens.find("cuda"):
            if tokens[index - 1] in (".", "->") and tokens[index + 1] == "(":
                tokens.output[index] = "cpu"
        for index in tokens.find('"cuda"', '"cuda:0"'):
            if tokens[index - 2] in ("device", "Device", "to"):
                tokens.output[index] = '"cpu"'
        for index in tokens.find("checkSameGPU", "checkAllSameGPU"):  # they refuse CPU tensors
            if tokens[index - 2] == "at" and tokens[index] == "checkAllSameGPU":
                tokens.output[index] = "checkAllDefined"
            elif tokens[index - 2] == "at":
                tokens.output[index - 2 : index + 1] = "", "", "[](auto&&...) {}"
        _unpin(tokens)
        return
    for index in tokens.find("GPUPlace", "DefaultGPUPlace"):
        start = tokens.postfix_start(index)
        tokens.output[start : index + 1] = [""] * (index - start) + [_PLACE]


def _unpin(tokens: Tokens) -> None:
    """torch pins memory only where it has a GPU."""
    for index in tokens.find("pin_memory", "pinned_memory"):
        if tokens[index - 1] not in (".", "->"):
            continue
        if tokens.words[index : index + 3] == ["pin_memory", "(", ")"]:
            tokens.output[index] = "clone"
        elif tokens.words[index + 1 : index + 4] == ["(", "true", ")"]:
            tokens.output[index + 2] = "false"


def _is_enumerator(tokens: Tokens, index: int) -> bool:
    return tokens[index - 2] in _ENUMS or (tokens[index - 4], tokens[index - 2]) == _ALIAS


def _is_library_call(tokens: Tokens, index: int) -> bool:
    """A method or a qualified function, as opposed to the project's own ``is_cuda(x)``."""
    return tokens[index - 1] in (".", "->", "::")


def _is_macro_argument(tokens: Tokens, index: int) -> bool:
    """``REGISTER(op, CUDA, f)``: the macro pastes the name into a device or a dispatch key."""
    if tokens[index - 1] not in ("(", ",") or tokens[index + 1] not in (")", ","):
        return False
    opener = tokens.enclosing(index)
    return tokens[opener] == "(" and tokens[opener - 1].isupper() and tokens[opener - 2] != "define"


def _is_key(tokens: Tokens, index: int) -> bool:
    """Whether the name selects the device that an implementation is registered for."""
    return (
        tokens[index - 2] == "DispatchKey"
        or tokens[index].startswith("Auto")
        or tokens[tokens.enclosing(index) - 1] in ("impl", "dispatch")
    )


def _is_demanded(tokens: Tokens, index: int) -> bool:
    """Whether an assertion holds the test, other than in ``a.is_cpu() == b.is_cpu()``."""
    if tokens[index + 1] == "(":
        before, after = tokens.postfix_start(index) - 1, tokens.partner(index + 1) + 1
        if {tokens[before], tokens[after]} & {"==", "!="}:
            return False
    while tokens[index := tokens.enclosing(index)] == "(":
        if _ASSERTION.fullmatch(tokens[index - 1]):
            return True
    return False
