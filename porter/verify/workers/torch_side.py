"""Runs the original."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from . import objects, torch_device
from .calls import POISON, Caller, random_like
from .store import Array

_GUARD = 1 << 16  # elements on each side of a guarded input


def _memory_events(step: Callable[[], Any]) -> list[Any]:
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        step()
    return [event for event in profile.kineto_results.events() if event.name() == "[memory]"]


class Side(Caller):
    def __init__(
        self, path: str, mode: str, modules: list[Any], libraries: dict[str, str], **_: Any
    ) -> None:
        super().__init__(mode, modules, libraries)
        self.device = "cuda" if mode == "gpu" else "cpu"
        self.guard: int | None = None
        self.buffers: list[Any] = []
        self.state: dict[str, Array] = {}
        self.opened: dict[str, list[str]] = {}  # the fields of each object among the results
        self.absent = torch_device.AbsentPackages(path)
        if os.path.isdir(data := os.path.join(path, "_working_folder")):  # what its code opens
            shutil.copytree(data, ".", dirs_exist_ok=True)
        sys.path.insert(0, path)
        sys.meta_path += [torch_device.AsInstalled(path, libraries), self.absent]
        torch_device.use_prebuilt(libraries)
        torch.backends.cudnn.allow_tf32 = False
        if mode == "emulated":
            torch_device.claim_cuda()

    def describe(self) -> dict[str, Any]:
        return {"version": str(torch.__version__)}

    def module(self, name: str) -> Any:
        if not name.startswith("torch.ops."):
            return super().module(name)
        for path in self.libraries.values():
            torch.ops.load_library(path)
        return getattr(torch.ops, name.rpartition(".")[2])

    def find(self, dotted: str, suits: Callable[[Any], bool]) -> Any:
        if not dotted.startswith("torch.classes."):
            return super().find(dotted, suits)
        for path in self.libraries.values():
            torch.classes.load_library(path)
        return functools.reduce(getattr, dotted.split(".")[1:], torch)

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, torch.Tensor)

    def tensor(self, array: Array) -> Any:
        device = "cpu" if array.cpu else self.device
        tensor = torch.from_numpy(np.array(array.data, order="C"))
        tensor = tensor.to(device, getattr(torch, array.dtype), copy=True)
        if self.guard is not None:
            buffer = tensor.new_empty(tensor.numel() + 2 * _GUARD)
            buffer.view(torch.uint8).fill_(self.guard)
            self.buffers.append(buffer)
            tensor = buffer[_GUARD:-_GUARD].view(tensor.shape).copy_(tensor).detach()
        return tensor.requires_grad_(array.grad)

    def array(self, tensor: Any) -> Array:
        dtype = self.dtype(tensor)
        tensor = tensor.detach().cpu().to_dense().resolve_conj().resolve_neg()
        return Array((tensor.float() if dtype == "bfloat16" else tensor).numpy().copy(), dtype)

    def needs_grad(self, tensor: Any) -> bool:
        return bool(tensor.requires_grad)

    def on_cpu(self, tensor: Any) -> bool:
        return not tensor.is_cuda

    def device_of(self, tensor: Any) -> Any:
        return tensor.device

    def named_dtype(self, name: str) -> Any:
        return getattr(torch, name)

    def name_of(self, value: Any) -> str:
        if isinstance(value, torch.device):
            return self.device_name(value.type == "cpu")
        return str(value) if isinstance(value, torch.dtype) else ""

    def fields(self, call: dict[str, Any], label: str, value: Any) -> list[str]:
        self.opened[label] = objects.fields_of(value)
        return self.opened[label]

    def strided(self, array: Array) -> tuple[Any, Any]:
        leaf = self.tensor(array)
        return leaf, torch.stack([leaf, leaf.detach()], -1)[..., 0]

    def view(self, memory: Any, array: Array) -> Any:
        assert array.view
        _, offset, strides = array.view
        view = memory.as_strided(array.data.shape, strides, memory.storage_offset() + offset)
        return view.detach().requires_grad_(array.grad)

    def overlap(self, a: Any, b: Any) -> bool:
        if a.layout != torch.strided or b.layout != torch.strided:
            return False
        return bool(a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr())

    def attach(self, tensor: Any, source: Any) -> Any:
        if tensor.dtype == torch.bool or not source.numel():
            return tensor
        return tensor + (source.reshape(-1)[0] * 0).to(tensor.dtype)

    def gradients(
        self, outputs: list[Any], seeds: list[Any], inputs: list[Any], keep: bool, graph: bool
    ) -> list[Any]:
        if self.mode != "emulated":
            return list(torch.autograd.grad(outputs, inputs, seeds, keep, graph, allow_unused=True))
        # torch.autograd.grad would suspend the mode that claims CUDA while backward runs.
        found = torch.autograd.Variable._execution_engine.run_backward(
            tuple(outputs),
            tuple(seeds),
            keep,
            graph,
            tuple(inputs),
            allow_unreachable=True,
            accumulate_grad=False,
        )
        return list(found)

    def function(self, call: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        torch.manual_seed(call["seed"])
        return super().function(call)

    def weights(self, layer: Any, call: dict[str, Any]) -> dict[str, Any]:
        layer.to("cpu" if call["host"] else self.device)
        if call["dtype"]:
            layer.to(getattr(torch, call["dtype"]))
        with torch.no_grad():
            # Weights that start at zero would hide whatever they multiply.
            for name, weight in layer.named_parameters():
                noise = random_like(call["seed"], name, weight.shape, "float32")
                weight.add_(torch.from_numpy(noise.data).to(weight), alpha=0.05)
        self.state = {name: self.array(value) for name, value in layer.state_dict().items()}
        return {name: weight for name, weight in layer.named_parameters() if weight.requires_grad}

    def run(self, call: dict[str, Any], *args: Any, **options: Any) -> dict[str, Any]:
        """With ``guarded``, also reports whether the call wrote beside its inputs."""
        self.state, self.opened, self.buffers = {}, {}, []
        guarded = options.pop("guarded", False)
        self.guard = (POISON if options.get("poison") else 0) if guarded else None
        outcome = super().run(call, *args, **options)
        edges = [edge for buffer in self.buffers for edge in (buffer[:_GUARD], buffer[-_GUARD:])]
        overran = any(bool((edge.view(torch.uint8) != self.guard).any()) for edge in edges)
        absent = sorted({name.partition(".")[0] for name in self.absent.names})
        noted = {"state": self.state, "fields": self.opened, "overran": overran, "absent": absent}
        return {**outcome, **noted, "unimportable": sorted(self.unimportable)}

    @contextlib.contextmanager
    def side_stream(self) -> Iterator[None]:
        self.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            yield
        self.synchronize()

    def mixed_precision(self, dtype: str) -> Any:
        return torch.autocast("cpu" if self.mode == "host" else "cuda", getattr(torch, dtype))

    def no_grad(self) -> Any:
        return torch.no_grad()

    def growth(self, step: Callable[[], Any]) -> int:
        return sum(event.nbytes() for event in _memory_events(step))

    def allocations(self, step: Callable[[], Any]) -> int:
        if self.mode != "gpu":  # on a GPU the profiler would take CUPTI for itself
            return sum(event.nbytes() > 0 for event in _memory_events(step))
        before = torch.cuda.memory_stats()["allocation.all.allocated"]
        step()
        return int(torch.cuda.memory_stats()["allocation.all.allocated"] - before)

    def from_scalar(self, seeds: list[Any], inputs: list[Any]) -> Callable[..., Any]:
        one = torch.ones(())

        class Loss(torch.autograd.Function):
            forward = staticmethod(lambda ctx, *outputs: one.detach())
            backward = staticmethod(lambda ctx, _: tuple(seeds))

        # The clone stands for the copy that Paddle makes.
        return lambda *ys: self.gradients([Loss.apply(*ys)], [one.clone()], inputs, False, False)

    def synchronize(self) -> None:
        if self.mode == "gpu":
            torch.cuda.synchronize()

    def peak_memory(self, step: Callable[[], Any]) -> int:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        step()
        return int(torch.cuda.max_memory_allocated() - before)
