"""Makes one call and collects all that it produced, in the same way for both frameworks."""

from __future__ import annotations

import abc
import contextlib
import ctypes
import functools
import gc
import importlib
import os
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from . import cupti, names, objects
from .store import DIFFERENTIABLE, Array, argument_leaves, leaves, map_leaves, rounded

POISON = 0x7F  # as a float 3.4e38, as a half NaN, as an integer far out of range
_M_PERTURB = -6


def random_like(seed: int, label: str, shape: Sequence[int], dtype: str) -> Array:
    """Values that depend only on the arguments, whatever the process and the NumPy version."""
    state = np.random.RandomState(zlib.crc32(f"{seed} {label}".encode()))
    data: Any = state.standard_normal(tuple(shape))
    if dtype.startswith("complex"):
        data = data + 1j * state.standard_normal(tuple(shape))
    return Array(rounded(data, dtype), dtype)


def _places(array: Array) -> np.ndarray:
    """Where in its memory each element of a view lies."""
    assert array.view
    _, offset, strides = array.view
    steps = zip(np.indices(array.data.shape), strides, strict=True)
    return np.asarray(offset + sum(index * stride for index, stride in steps))


class Caller(abc.ABC):
    """``modules`` lists, for each module of the manifest: the original's name, the name on this
    side, and the public names."""

    def __init__(self, mode: str, modules: list[Any], libraries: dict[str, str]) -> None:
        self.mode = mode
        self.modules = modules
        self.libraries = libraries
        self.unimportable: set[str] = set()  # on this side, by the original's names
        self.passed_over: Sequence[str] = ()  # in the current call

    @abc.abstractmethod
    def is_tensor(self, value: Any) -> bool: ...

    @abc.abstractmethod
    def tensor(self, array: Array) -> Any: ...

    @abc.abstractmethod
    def array(self, tensor: Any) -> Array: ...

    @abc.abstractmethod
    def needs_grad(self, tensor: Any) -> bool: ...

    @abc.abstractmethod
    def on_cpu(self, tensor: Any) -> bool: ...

    @abc.abstractmethod
    def device_of(self, tensor: Any) -> Any: ...

    @abc.abstractmethod
    def named_dtype(self, name: str) -> Any: ...

    @abc.abstractmethod
    def name_of(self, value: Any) -> str:
        """For a dtype or a device, a name that both sides give it."""

    @abc.abstractmethod
    def fields(self, call: dict[str, Any], label: str, value: Any) -> list[str]:
        """The attributes to compare of an object among the results."""

    @abc.abstractmethod
    def strided(self, array: Array) -> tuple[Any, Any]:
        """A new leaf, and a tensor of the same values that derives from it and is not dense."""

    @abc.abstractmethod
    def view(self, memory: Any, array: Array) -> Any:
        """A leaf that lies in ``memory`` where the array says."""

    @abc.abstractmethod
    def overlap(self, a: Any, b: Any) -> bool:
        """Whether two tensors that have elements lie in one allocation."""

    @abc.abstractmethod
    def attach(self, tensor: Any, source: Any) -> Any:
        """The values of ``tensor``, computed from the trainable ``source``."""

    @abc.abstractmethod
    def gradients(
        self, outputs: list[Any], seeds: list[Any], inputs: list[Any], keep: bool, graph: bool
    ) -> list[Any]: ...

    def functional_gradients(
        self, outputs: list[Any], seeds: list[Any], inputs: list[Any], keep: bool, graph: bool
    ) -> list[Any]:
        """As ``gradients``, but never by way of the inputs' ``.grad``."""
        return self.gradients(outputs, seeds, inputs, keep, graph)

    @abc.abstractmethod
    def weights(self, layer: Any, call: dict[str, Any]) -> dict[str, Any]:
        """Sets the layer's weights, and returns the trainable ones by their torch names."""

    @abc.abstractmethod
    def side_stream(self) -> contextlib.AbstractContextManager[Any]: ...

    @abc.abstractmethod
    def mixed_precision(self, dtype: str) -> contextlib.AbstractContextManager[Any]: ...

    @abc.abstractmethod
    def no_grad(self) -> contextlib.AbstractContextManager[Any]: ...

    @abc.abstractmethod
    def growth(self, step: Callable[[], Any]) -> int:
        """How many more bytes of tensors are allocated after the step than before."""

    @abc.abstractmethod
    def allocations(self, step: Callable[[], Any]) -> int:
        """How many blocks of the device's memory the step asks the framework for."""

    @abc.abstractmethod
    def from_scalar(self, seeds: list[Any], inputs: list[Any]) -> Callable[..., Any]:
        """Backward from a loss on the host, which only hands its arguments these gradients."""

    @abc.abstractmethod
    def synchronize(self) -> None: ...

    @abc.abstractmethod
    def peak_memory(self, step: Callable[[], Any]) -> int:
        """The most GPU memory that one step allocates, in bytes."""

    def dtype(self, tensor: Any) -> str:
        return str(tensor.dtype).rpartition(".")[2]

    def module(self, name: str) -> Any:
        return importlib.import_module(name)

    def device_name(self, on_cpu: bool) -> str:
        """Where the CPU passes for a GPU, either answer is right."""
        return "a device" if self.mode == "emulated" else "cpu" if on_cpu else "cuda"

    def resolve(self, dotted: str) -> Any:
        """The callable that a case names."""
        if dotted.startswith("."):
            return functools.partial(objects.member, dotted[1:])
        found = self.find(dotted, callable)
        if isinstance(found, type) and not hasattr(found, "parameters"):
            return getattr(found, "apply", found)  # an autograd function
        return found

    def find(self, dotted: str, suits: Callable[[Any], bool]) -> Any:
        return names.find(self, dotted, suits)

    def function(self, call: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """The callable of ``call`` and its trainable weights."""
        self.passed_over = call.get("unimportable", ())
        if call.get("external"):
            root, *attributes = call["function"].split(".")
            found = importlib.import_module(root)
            for attribute in attributes:
                found = getattr(found, attribute)
            return found, {}
        function = self.resolve(call["function"])
        if call["init"] is None:
            return function, {}
        init = objects.built(self, self.tensors(call["init"]))
        layer = function(**init) if isinstance(init, dict) else function(*init)
        layer.eval()  # dropout would draw different numbers on each side
        return layer, self.weights(layer, call)

    def results(self, call: dict[str, Any], function: Any, args: Any, kwargs: Any) -> Any:
        """Makes the call, and gives each of its results by label."""
        args, kwargs = objects.built(self, (args, kwargs))
        return self.labelled(call, function(*args, **kwargs))

    def labelled(self, call: dict[str, Any], result: Any) -> dict[str, Any]:
        fields = functools.partial(self.fields, call)
        return dict(leaves(objects.opened(self, result, fields), "out"))

    def tensors(self, tree: Any) -> Any:
        return map_leaves(lambda leaf: self.tensor(leaf) if isinstance(leaf, Array) else leaf, tree)

    def arguments(self, call: dict[str, Any], layout: str) -> tuple[Any, Any, dict[str, Any]]:
        """Positional and keyword arguments, and the leaf behind each differentiable one."""
        given = argument_leaves(call["args"], call["kwargs"])
        made: dict[str, Any] = {}
        trainable: dict[str, Any] = {}
        views = self.views(given) if layout != "strided" else {}
        for label, array in given.items():
            if not isinstance(array, Array):
                made[label] = array
                continue
            if layout == "strided" and array.differentiable and array.data.size > 1:
                leaf, made[label] = self.strided(array)
            else:
                leaf = made[label] = views[label] if label in views else self.tensor(array)
            if array.grad and not any(leaf is other for other in trainable.values()):
                trainable[label] = leaf
        if layout in ("derived", "attached"):
            clones = {id(leaf): leaf.clone() for leaf in trainable.values()}
            made = {label: clones.get(id(value), value) for label, value in made.items()}
        if layout == "attached":
            source = next(iter(trainable.values()))
            for label, array in given.items():
                if isinstance(array, Array) and not array.grad and not array.cpu:
                    made[label] = self.attach(made[label], source)
        ordered = iter(made.values())
        args, kwargs = map_leaves(lambda _: next(ordered), (call["args"], call["kwargs"]))
        return args, kwargs, trainable

    def views(self, given: dict[str, Any]) -> dict[str, Any]:
        """The arguments that have strides of their own or share memory, laid out as they were."""
        groups: dict[Any, dict[str, Array]] = {}
        for label, array in given.items():
            if isinstance(array, Array) and array.view:
                groups.setdefault((array.view[0], array.dtype, array.cpu), {})[label] = array
        views, made = {}, {}
        for (_, dtype, cpu), members in groups.items():
            places = {label: _places(array) for label, array in members.items()}
            first = next(iter(members.values()))
            data = np.zeros(max(each.max() for each in places.values()) + 1, first.data.dtype)
            for label, array in members.items():
                data[places[label]] = array.data
            memory = self.tensor(Array(data, dtype, cpu))
            for label, array in members.items():
                key = array.view, array.data.shape, array.dtype
                if key not in made:
                    made[key] = self.view(memory, array)
                views[label] = made[key]
        return views

    def aliases(self, results: dict[str, Any], arguments: dict[str, Any]) -> list[str]:
        """Each pair of a result and an argument or an earlier result that share memory."""
        pairs, earlier = [], {k: v for k, v in arguments.items() if self.is_tensor(v)}
        for label, result in results.items():
            if self.is_tensor(result) and 0 not in result.shape:
                others = (
                    k for k, v in earlier.items() if 0 not in v.shape and self.overlap(result, v)
                )
                pairs += [f"{label} and {other}" for other in others]
                earlier[label] = result
        return pairs

    def plain(self, value: Any) -> Any:
        if self.is_tensor(value):
            return self.array(value)
        if isinstance(value, np.ndarray):
            return Array(value, value.dtype.name)
        return value

    def cotangent(self, seed: int, label: str, like: Any, grad: bool = False) -> Array:
        array = random_like(seed, label, like.shape, self.dtype(like))
        return Array(array.data, array.dtype, self.on_cpu(like), grad)

    def run(
        self,
        call: dict[str, Any],
        layout: str = "dense",
        outputs: list[str] | None = None,
        backward: str = "once",
        poison: bool = False,
        stream: bool = False,
        backwards: bool = False,
        amp: str | None = None,
        no_grad: bool = False,
    ) -> dict[str, Any]:
        """``outputs`` are those that get a gradient; by default, all that can."""
        function, weights = self.function(call)
        args, kwargs, trainable = self.arguments(call, layout)
        trainable.update(weights)
        launches = self.launches()
        on_stream = self.side_stream() if stream else contextlib.nullcontext()
        with self.memory_filled(POISON if poison else 0), on_stream, self.order(backwards):
            with (
                self.mixed_precision(amp) if amp else contextlib.nullcontext(),
                self.no_grad() if no_grad else contextlib.nullcontext(),
            ):
                results = self.results(call, function, args, kwargs)
            values = {label: self.plain(value) for label, value in results.items()}
            after = argument_leaves(args, kwargs)
            aliases = self.aliases(results, after)
            for label, before in argument_leaves(call["args"], call["kwargs"]).items():
                if isinstance(before, Array):
                    now = self.array(after[label])
                    if now.data.shape != before.data.shape or (
                        now.data.tobytes() != before.data.tobytes()
                    ):
                        values[label] = now
            live = self.differentiable(results, outputs)
            if trainable and live and not no_grad:
                values.update(self.backward(call["seed"], live, trainable, layout, backward))
        launches = self.launches() - launches
        seen = {"aliases": aliases, "trainable": list(self.differentiable(results, None))}
        return {"values": values, "outputs": list(live), "launches": launches, **seen}

    def leak(self, call: dict[str, Any], layout: str, outputs: list[str]) -> dict[str, Any]:
        """What every one of several calls leaves allocated. A cache grows only at first."""
        function, weights = self.function(call)

        def step() -> None:
            args, kwargs, trainable = self.arguments(call, layout)
            live = self.differentiable(self.results(call, function, args, kwargs), outputs)
            if live and (trainable or weights):
                self.backward(call["seed"], live, trainable | weights, layout, "once")

        def collected() -> None:
            step()
            gc.collect()

        step()
        if self.growth(step) <= 0:  # collecting takes long
            return {"bytes": 0}
        gc.collect()
        return {"bytes": max(0, min(self.growth(collected) for _ in range(4)))}

    def differentiable(self, results: dict[str, Any], wanted: list[str] | None) -> dict[str, Any]:
        return {
            label: value
            for label, value in results.items()
            if (wanted is None or label in wanted)
            and self.is_tensor(value)
            and self.needs_grad(value)
            and self.dtype(value) in DIFFERENTIABLE
        }

    def backward(
        self, seed: int, live: dict[str, Any], inputs: dict[str, Any], layout: str, how: str
    ) -> dict[str, Any]:
        second = how == "second order"
        arrays = [self.cotangent(seed, label, value, second) for label, value in live.items()]

        def new_seeds() -> list[Any]:  # for each pass, since a backward may write into them
            strided = layout == "strided"
            return [
                self.strided(array)[1] if strided and array.data.size > 1 else self.tensor(array)
                for array in arrays
            ]

        seeds = new_seeds()
        outputs, sources = list(live.values()), list(inputs.values())
        gradients = self.functional_gradients if how == "twice by grad" else self.gradients
        if how.startswith("twice"):
            gradients(outputs, new_seeds(), sources, True, False)
        found = gradients(outputs, seeds, sources, second, second)
        grads = {f"grad of {label}": grad for label, grad in zip(inputs, found, strict=True)}
        values = {label: self.gradient_array(label, grad) for label, grad in grads.items()}
        if second and (again := self.differentiable(grads, None)):
            weights = [self.tensor(self.cotangent(seed, *item)) for item in again.items()]
            found = self.gradients(list(again.values()), weights, sources + seeds, False, False)
            for label, grad in zip([*inputs, *live], found, strict=True):
                values[f"second grad of {label}"] = self.gradient_array(label, grad)
        return values

    def gradient_array(self, label: str, grad: Any) -> Array | None:
        return None if grad is None else self.array(grad)

    @contextlib.contextmanager
    def memory_filled(self, byte: int) -> Iterator[None]:
        """Makes new allocations start out as ``byte``, as far as the allocators allow."""
        if self.mode == "gpu":
            # Both frameworks keep freed blocks and hand them out again.
            sizes = [2**power for power in range(9, 25) for _ in range(4)]
            blocks = [self.tensor(Array(np.full(size, byte, "uint8"), "uint8")) for size in sizes]
            del blocks
        mallopt = getattr(ctypes.CDLL(None), "mallopt", lambda *_: 0)
        mallopt(_M_PERTURB, byte ^ 0xFF)
        with contextlib.suppress(ValueError):  # under the sanitizer, templates/watch/margins.cc
            ctypes.c_int.in_dll(ctypes.CDLL(None), "porter_fill").value = byte
        try:
            yield
        finally:
            mallopt(_M_PERTURB, 0)

    @contextlib.contextmanager
    def order(self, backwards: bool) -> Iterator[None]:
        """On the CPU, blocks and threads can run from the last to the first."""
        switches = list(self.exported("porter_run_backwards")) if backwards else []
        for switch in switches:
            switch(1)
        try:
            yield
        finally:
            for switch in switches:
                switch(0)

    def exported(self, name: str) -> Iterator[Any]:
        """That symbol, of each of this side's libraries that is loaded and has it."""
        for path in set(self.libraries.values()):
            with contextlib.suppress(OSError, AttributeError):
                yield getattr(ctypes.CDLL(path, mode=os.RTLD_NOLOAD | os.RTLD_LAZY), name)

    def launches(self) -> int:
        """How many kernels have run on the CPU so far."""
        total = 0
        for counter in self.exported("porter_kernel_launches"):
            counter.restype = ctypes.c_ulonglong
            total += counter()
        return total

    def step(self, call: dict[str, Any], backward: bool) -> Callable[[], Any]:
        """Backward starts at a scalar, as in a model: Paddle copies the gradient it is given."""
        function, weights = self.function(call)
        args, kwargs, trainable = self.arguments(call, "dense")
        args, kwargs = objects.built(self, (args, kwargs))
        if not backward:
            return lambda: function(*args, **kwargs)
        sources = [*trainable.values(), *weights.values()]
        first = function(*args, **kwargs)
        live = self.differentiable(self.labelled(call, first), None)
        seeds = [self.tensor(self.cotangent(call["seed"], *item)) for item in live.items()]
        gradients = self.from_scalar(seeds, sources)
        is_single = self.is_tensor(first)

        def step() -> Any:
            result = function(*args, **kwargs)
            outputs = [result] if is_single else map(self.labelled(call, result).get, live)
            return gradients(*outputs)

        return step

    def count(self, call: dict[str, Any], backward: bool, tracer: str | None) -> dict[str, Any]:
        """``tracer`` is the path of CUPTI. On the CPU, launches are those of CUDA code."""
        step = self.step(call, backward)
        step()
        before = self.launches()
        counts = {"allocations": self.allocations(step)}
        if self.mode == "emulated":
            counts["launches"] = self.launches() - before
        return counts | (cupti.count(tracer, step) if tracer else {})

    def time(self, call: dict[str, Any], backward: bool, seconds: float) -> dict[str, Any]:
        """Seconds per step for several batches of steps, each synchronised at its end."""
        step = self.step(call, backward)

        def batch(count: int) -> float:
            self.synchronize()
            start = time.perf_counter()
            for _ in range(count):
                step()
            self.synchronize()
            return (time.perf_counter() - start) / count

        batch(2)
        count = max(1, int(seconds / 6 / batch(2)))
        samples = [batch(count) for _ in range(6)][1:]
        gc.collect()  # or an earlier step's tensors could go within this one, and lower its peak
        return {
            "samples": samples,
            "memory": self.peak_memory(step) if self.mode == "gpu" else None,
        }
