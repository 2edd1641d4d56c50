"""Runs the port."""

from __future__ import annotations

import contextlib
import gc
import importlib
import importlib.util
import os
import re
import sys
import types
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import paddle

from . import paddle_static, watching
from .calls import Caller
from .store import Array, leaves, map_leaves

_BUFFER_NAMES = {"_mean": "running_mean", "_variance": "running_var"}
_LAUNCH_NOTHING = ("empty", "assign", "shape", "share_buffer", "memcpy", "reshape")
_ADDABLE = {"float32", "float64", "int32", "int64"}  # on every device and version
_SHORT_NAMES = {
    "half": "float16",
    "float": "float32",
    "double": "float64",
    "short": "int16",
    "int": "int32",
    "long": "int64",
}
_DTYPE_NAMES = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "fp64": "float64"}


def _dtype_name(dtype: Any) -> str:
    name = str(dtype).rpartition(".")[2].lower()
    return _DTYPE_NAMES.get(name, name)


def _part(package: str, name: str, **otherwise: Any) -> Any:
    """A generated module, which a port without C++ may lack."""
    if importlib.util.find_spec(f"{package}.{name}"):
        return importlib.import_module(f"{package}.{name}")
    return types.SimpleNamespace(**otherwise)


@contextlib.contextmanager
def _slices_as_on_a_gpu(state: Any) -> Iterator[None]:
    """Under mixed precision, Paddle widens whatever it computes on a CPU, even a slice."""
    subscript = paddle.Tensor.__getitem__

    def uncast(tensor: paddle.Tensor, index: Any) -> paddle.Tensor:
        level, state._amp_level = state._amp_level, paddle.base.core.AmpLevel.O0
        try:
            return subscript(tensor, index)
        finally:
            state._amp_level = level

    paddle.Tensor.__getitem__ = uncast
    try:
        yield
    finally:
        paddle.Tensor.__getitem__ = subscript


class Side(Caller):
    def __init__(
        self,
        path: str,
        mode: str,
        modules: list[Any],
        libraries: dict[str, str],
        package: str,
        builtins_on_cpu: bool,
        differentiable_operators: list[str],
        traced: list[str],
    ) -> None:
        super().__init__(mode, modules, libraries)
        self.device = "gpu" if mode == "gpu" else "cpu"
        self.differentiable_operators = differentiable_operators
        self.builtins_on_cpu = builtins_on_cpu
        self.sums_unsound = False  # gradients may have been added by a kernel that is absent
        self.pinned = False  # whether new tensors lie where a DataLoader puts them
        self.layers = 0  # the PyLayers that the last call attached
        self.operator_calls: list[dict[str, Any]] = []
        warnings.simplefilter("ignore")
        paddle.set_device(self.device)
        sys.path.insert(0, path)
        self.lines = watching.Lines({os.path.join(path, package, name): name for name in traced})
        with self.lines.traced():
            _part(package, "_build", load_library=lambda: None).load_library()
        self.compat = _part(package, "_compat")
        self.runtime = _part(package, "_runtime")

    def describe(self) -> dict[str, Any]:
        return {"version": paddle.__version__}

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, paddle.Tensor)

    def dtype(self, tensor: Any) -> str:
        return _dtype_name(tensor.dtype)

    def tensor(self, array: Array) -> Any:
        data = np.array(array.data, order="C")
        if array.dtype == "bfloat16":  # Paddle takes uint16 as the bits of bfloat16
            bits = data.reshape(-1).view("uint32") >> 16
            data = bits.astype("uint16").reshape(data.shape)
        place = paddle.CUDAPlace(0) if self.mode == "gpu" and not array.cpu else paddle.CPUPlace()
        if self.pinned and not array.cpu and data.size:
            place = paddle.CUDAPinnedPlace()
        tensor = paddle.to_tensor(data, place=place, stop_gradient=not array.grad)
        self.synchronize()  # a side stream does not wait for the copy
        return tensor

    def array(self, tensor: Any) -> Array:
        dtype = self.dtype(tensor)
        if 0 in tensor.shape:
            return Array(np.zeros(tensor.shape, "float32" if dtype == "bfloat16" else dtype), dtype)
        self.synchronize()
        return paddle_static.from_numpy(np.array(tensor.numpy(), order="C"))

    def needs_grad(self, tensor: Any) -> bool:
        return not tensor.stop_gradient

    def on_cpu(self, tensor: Any) -> bool:
        return bool(tensor.place.is_cpu_place())

    def device_of(self, tensor: Any) -> Any:
        as_in_torch = getattr(self.compat, "device", None)  # only in a port that asks for devices
        return as_in_torch(tensor) if as_in_torch else tensor.place

    def named_dtype(self, name: str) -> Any:
        return getattr(paddle, _SHORT_NAMES.get(name, name))

    def name_of(self, value: Any) -> str:
        if isinstance(value, (paddle.base.core.VarDesc.VarType, paddle.base.core.DataType)):
            return f"torch.{_dtype_name(value)}"
        is_device = type(value).__name__.lower().endswith(("place", "device"))
        return self.device_name("cpu" in str(value)) if is_device else ""

    def fields(self, call: dict[str, Any], label: str, value: Any) -> list[str]:
        """The original's, since the port's object may keep more for its own use."""
        return list(call.get("fields", {}).get(label, ()))

    def is_gpu_view(self, value: Any) -> bool:
        on_gpu = self.is_tensor(value) and not self.on_cpu(value)
        return on_gpu and 0 not in value.shape and not value.is_contiguous()

    def strided(self, array: Array) -> tuple[Any, Any]:
        leaf = self.tensor(array)
        return leaf, paddle.stack([leaf, leaf.detach()], -1)[..., 0]

    def view(self, memory: Any, array: Array) -> Any:
        assert array.view
        _, offset, strides = array.view
        view = paddle.as_strided(memory, array.data.shape, strides, offset * memory.element_size())
        view = view.detach()
        view.stop_gradient = not array.grad
        return view

    def overlap(self, a: Any, b: Any) -> bool:
        return bool(a._is_shared_buffer_with(b))

    def attach(self, tensor: Any, source: Any) -> Any:
        dtypes = {self.dtype(tensor), self.dtype(source)}
        if not dtypes <= _ADDABLE or 0 in (*source.shape, *tensor.shape):
            return tensor
        return tensor + (source.reshape([-1])[:1].sum() * 0).astype(tensor.dtype)

    def gradients(
        self, outputs: list[Any], seeds: list[Any], inputs: list[Any], keep: bool, graph: bool
    ) -> list[Any]:
        lacks_sums = self.builtins_on_cpu and paddle.get_device() != "cpu"
        if graph or (lacks_sums and not self.sums_unsound):  # each failed attempt leaks memory
            # Only with create_graph are gradients summed by an operator, which can fall back.
            try:
                return self.functional_gradients(outputs, seeds, inputs, True, True)
            except Exception as error:
                # With a graph, a backward may not write into the gradient that it is given.
                if graph or not re.search("doesn't have any grad|inplace strategy", str(error)):
                    raise
                self.sums_unsound = True
        paddle.autograd.backward(outputs, seeds, retain_graph=keep)
        if keep:  # another pass follows, and must not add to this one
            for leaf in inputs:
                leaf.clear_gradient(False)
        return [leaf.grad for leaf in inputs]

    def functional_gradients(
        self, outputs: list[Any], seeds: list[Any], inputs: list[Any], keep: bool, graph: bool
    ) -> list[Any]:
        return list(paddle.grad(outputs, inputs, seeds, keep, graph, allow_unused=True))

    def function(self, call: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        paddle.set_device("cpu" if call["host"] else self.device)
        function, weights = super().function(call)
        return paddle_static.translated(function) if call.get("translated") else function, weights

    def arguments(self, call: dict[str, Any], layout: str) -> tuple[Any, Any, dict[str, Any]]:
        self.pinned = call.get("pinned", False)
        try:
            return super().arguments(call, layout)
        finally:
            self.pinned = False

    def weights(self, layer: Any, call: dict[str, Any]) -> dict[str, Any]:
        if call["dtype"]:
            layer.to(dtype=call["dtype"])
        state, trainable = dict(call["state"]), {}
        for name, weight in layer.state_dict().items():
            owner, dot, last = name.rpartition(".")
            name = owner + dot + _BUFFER_NAMES.get(last, last)
            if name not in state:
                raise KeyError(f"the original module has no weight named {name}")
            array = state.pop(name)
            if list(array.data.shape) != list(weight.shape):
                raise ValueError(f"{name} has shape {weight.shape}, not {list(array.data.shape)}")
            weight.set_value(self.tensor(array))
            if not weight.stop_gradient:
                trainable[name] = weight
        if missing := [name for name in state if not name.endswith("num_batches_tracked")]:
            raise KeyError(f"the ported module has no weight named {missing[0]}")
        return trainable

    @contextlib.contextmanager
    def observed(self) -> Iterator[None]:
        """Notes the shapes and dtypes of each operator call in ``operator_calls``."""
        call: Any = getattr(self.runtime, "call", None)
        attach = getattr(self.compat, "_attach", None)
        self.operator_calls, self.layers = [], 0

        def count(*arguments: Any) -> Any:
            self.layers += 1
            return attach and attach(*arguments)

        def describe(value: Any) -> Any:
            if not self.is_tensor(value):
                return None
            shape, dtype = list(value.shape), self.dtype(value)
            return paddle_static.Seen(shape, dtype, self.needs_grad(value))

        def observe(name: str, inputs: Any, attrs: Any, outputs: Any, **more: Any) -> Any:
            noted = {"name": name, "inputs": map_leaves(describe, inputs)}
            results = call(name, inputs, attrs, outputs, **more)
            noted.update(attrs=attrs, outputs=outputs, results=map_leaves(describe, results))
            self.operator_calls.append(noted)
            if self.builtins_on_cpu and any(
                map(self.is_gpu_view, dict(leaves(results, "")).values())
            ):
                # Paddle makes it dense with a kernel that it calls directly, with no fallback.
                raise RuntimeError(f"{name} returned a view on a GPU without kernels")
            return results

        self.runtime.call, self.compat._attach = observe, count
        try:
            yield
        finally:
            self.runtime.call, self.compat._attach = call, attach

    def run(self, call: dict[str, Any], *args: Any, **options: Any) -> dict[str, Any]:
        self.sums_unsound = False
        call = {**call, "pinned": options.pop("pinned", False)}
        with self.observed(), self.lines.traced():
            outcome = super().run(call, *args, **options)
        operators: dict[str, bool] = {}  # whether a gradient went through
        for noted in self.operator_calls:
            live = any(seen and seen.grad for _, seen in leaves(noted["results"], ""))
            operators[noted["name"]] = operators.get(noted["name"], False) or (
                live and bool(outcome["outputs"])
            )
        noted = {"operators": operators, "layers": self.layers, "sums_unsound": self.sums_unsound}
        return {**outcome, **noted}

    def seen(self) -> dict[str, Any]:
        """What has run since the last question."""
        for save in self.exported("porter_save_line_counts"):
            save()
        lists = self.exported("porter_sites")
        sites = [site for first in lists for site in watching.take_sites(first)]
        return {"sites": sites, "lines": self.lines.take()}

    def infer(self, call: dict[str, Any], **options: Any) -> dict[str, Any]:
        self.run(call, **options)
        distinct = {repr(noted): noted for noted in self.operator_calls}
        problems = [paddle_static.check_inference(self, noted) for noted in distinct.values()]
        return {"problems": [text for text in problems if text], "count": len(distinct)}

    def static(self, call: dict[str, Any], outputs: list[str], amp: str | None) -> dict[str, Any]:
        return paddle_static.train(self, call, outputs, amp)

    def translated(self, call: dict[str, Any], **options: Any) -> dict[str, Any]:
        return super().run({**call, "translated": True}, **options)

    def export(self, call: dict[str, Any], **options: Any) -> dict[str, Any]:
        return paddle_static.export(self, call, **options)

    def predict(self, call: dict[str, Any], **options: Any) -> dict[str, Any]:
        return paddle_static.predict(self, call, **options)

    def builtins(self, call: dict[str, Any], backward: bool) -> dict[str, Any]:
        """The built-in kernels that a step launches, by Paddle's own count of kernel choices."""
        step = self.step(call, backward)

        def counts() -> dict[str, str]:
            return dict(paddle.base.core.get_low_precision_op_list())

        paddle.set_flags({"FLAGS_low_precision_op_list": 1})
        try:
            before = counts()
            step()
            used = [name for name, count in counts().items() if before.get(name) != count]
            return {"names": sorted(name for name in used if not name.startswith(_LAUNCH_NOTHING))}
        finally:
            paddle.set_flags({"FLAGS_low_precision_op_list": 0})

    @contextlib.contextmanager
    def side_stream(self) -> Iterator[None]:
        self.synchronize()
        with paddle.device.stream_guard(paddle.device.Stream()):
            yield
            self.synchronize()

    @contextlib.contextmanager
    def mixed_precision(self, dtype: str) -> Iterator[None]:
        level = "O1" if dtype == "float16" else "O2"  # between them, the two runs see both levels
        with paddle.amp.auto_cast(level=level, dtype=dtype):
            # On a CPU that does nothing, so this sets what it would. Leaving it restores both.
            state = paddle.base.framework._dygraph_tracer()
            state._amp_level, state._amp_dtype = getattr(paddle.base.core.AmpLevel, level), dtype
            with contextlib.nullcontext() if self.mode == "gpu" else _slices_as_on_a_gpu(state):
                yield

    def no_grad(self) -> Any:
        return paddle.no_grad()

    def growth(self, step: Callable[[], Any]) -> int:
        def allocated() -> int:
            on_gpu = paddle.device.cuda.memory_allocated() if self.mode == "gpu" else 0
            return int(paddle.base.core.host_memory_stat_current_value("Allocated", 0) + on_gpu)

        before = allocated()
        step()
        return allocated() - before

    def allocations(self, step: Callable[[], Any]) -> int:
        gc.collect()  # Paddle allows one profiler at a time
        host = [paddle.profiler.ProfilerTarget.CPU]
        with paddle.profiler.Profiler(targets=host, profile_memory=True, on_trace_ready=id) as run:
            step()
        nodes = list(run.profiler_result.get_data().values())
        for node in nodes:
            nodes += node.children_node
        events = (each for node in nodes for each in node.mem_node if each.type.name == "Allocate")
        return sum(each.increase_bytes > 0 and f"({self.device}" in each.place for each in events)

    def from_scalar(self, seeds: list[Any], inputs: list[Any]) -> Callable[..., Any]:
        one = paddle.to_tensor(1.0, place=paddle.CPUPlace())

        class Loss(paddle.autograd.PyLayer):
            forward = staticmethod(lambda ctx, *outputs: one.detach())
            backward = staticmethod(lambda ctx, _: tuple(seeds))

        return lambda *ys: self.functional_gradients([Loss.apply(*ys)], [one], inputs, False, False)

    def synchronize(self) -> None:
        if self.mode == "gpu":
            paddle.device.synchronize("gpu:0")

    def peak_memory(self, step: Callable[[], Any]) -> int:
        cuda = paddle.device.cuda
        # Paddle 2.6 cannot reset the peak, so a ballast lifts the allocation up to it.
        gap = cuda.max_memory_allocated() - cuda.memory_allocated()
        ballast = paddle.empty([gap + 1], "uint8")
        before = cuda.memory_allocated()
        step()
        del ballast
        return int(cuda.max_memory_allocated() - before)
