"""The port outside eager mode: shape inference, ``to_static``, ``jit.save`` and the predictor."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import paddle

from . import objects
from .store import DIFFERENTIABLE, Array, argument_leaves, map_leaves

if TYPE_CHECKING:
    from .paddle_side import Side


_MODELS = itertools.count(1)


class Unprepared(Exception):
    """The predictor failed in loading and rewriting the model, before any operator ran."""


class Untraceable(Exception):
    """Paddle could not turn the wrapper's Python into a graph."""


@dataclass(frozen=True)
class Seen:
    """A tensor that an operator took or gave in eager mode."""

    shape: list[int]
    dtype: str
    grad: bool


def from_numpy(data: np.ndarray) -> Array:
    if data.dtype != np.uint16:
        return Array(data, data.dtype.name)
    bits = data.reshape(-1).astype("uint32") << 16
    return Array(bits.view("float32").reshape(data.shape), "bfloat16")


def check_inference(side: Side, noted: dict[str, Any]) -> str:
    """Puts one operator call into graphs, and says how their shapes or dtypes are wrong."""
    views: dict[str, Callable[[list[int]], list[int]]] = {
        "": lambda shape: shape,
        " with unknown first sizes": lambda shape: [-1][: len(shape)] + shape[1:],
        " with unknown sizes": lambda shape: [-1] * len(shape),
    }
    device = paddle.get_device()
    paddle.enable_static()
    try:
        for text, view in views.items():
            with paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
                if problem := _infer(side, noted, view, gradients=not text):
                    return f"{noted['name']}{text}: {problem}"
        return ""
    finally:
        paddle.disable_static()
        paddle.set_device(device)


def _infer(side: Side, noted: dict[str, Any], view: Any, gradients: bool) -> str:
    trainable: list[tuple[Seen, Any]] = []
    all_or_none = not paddle.framework.in_pir_mode()  # Paddle 2 builds every gradient or none
    names = (f"x{index}" for index in range(1 << 20))

    def placeholder(seen: Seen | None) -> Any:
        if seen is None:
            return None
        value = paddle.static.data(next(names), view(seen.shape), seen.dtype)
        value.stop_gradient = not (seen.grad or all_or_none)  # backward may give one for integers
        if seen.grad or (all_or_none and seen.dtype in DIFFERENTIABLE):
            trainable.append((seen, value))
        return value

    def differs(what: str, seen: Seen, value: Any) -> str:
        shape = list(value.shape)
        sizes = zip(shape, seen.shape, strict=False)
        if len(shape) != len(seen.shape) or any(a not in (-1, b) for a, b in sizes):
            return f"InferShape gives {shape} for {what}, whose real shape is {seen.shape}"
        if side.dtype(value) != seen.dtype:
            return f"InferDtype gives {side.dtype(value)} for {what}, which is {seen.dtype}"
        return ""

    inputs = map_leaves(placeholder, noted["inputs"])
    results = side.runtime.call(noted["name"], inputs, noted["attrs"], noted["outputs"])
    live = []
    for name, seen, value in zip(noted["outputs"], noted["results"], results, strict=True):
        if isinstance(seen, Seen):
            # A shape of [-1] stands for a result of which not even the rank is known.
            if list(value.shape) != [-1] and (problem := differs(name, seen, value)):
                return problem
            if seen.grad and seen.dtype in DIFFERENTIABLE:
                live.append(value)
    if gradients and live and trainable and noted["name"] in side.differentiable_operators:
        grads = paddle.static.gradients(live, [value for _, value in trainable])
        for (seen, _), grad in zip(trainable, grads, strict=False):
            paired = len(grads) == len(trainable) and grad is not None
            if paired and (problem := differs("a gradient", seen, grad)):
                return problem
    return ""


class _Model(paddle.nn.Layer):
    """A call as a layer: its tensors are the inputs, and all else is fixed."""

    def __init__(
        self, side: Side, function: Any, call: dict[str, Any], convolved: Sequence[int] = ()
    ) -> None:
        super().__init__()
        self.function = function
        shapes = [array.data.shape for array in _arrays(call).values()]
        self.fronts = paddle.nn.LayerDict({str(i): _identity(shapes[i]) for i in convolved})
        # Paddle 2.6's predictor loads no model without a parameter.
        self.unit = self.create_parameter([1], dtype="float32")
        self.labels: list[str] = []
        self.traced = False
        if recorder := getattr(paddle.jit.dy2static, "parameter_recorder", None):
            # A failed trace leaves its values here, under an id that a new program may get.
            recorder._global_parameter_recorder.params_dict.clear()
            recorder._global_inplace_map.params_dict.clear()

        def place(tensors: Any) -> Any:
            fronts = dict(self.fronts.items())
            ordered = (fronts[str(i)](x) if str(i) in fronts else x for i, x in enumerate(tensors))
            tree = (call["args"], call["kwargs"])
            tree = map_leaves(lambda leaf: next(ordered) if isinstance(leaf, Array) else leaf, tree)
            return objects.built(side, tree)

        def collect(result: Any) -> list[Any]:
            results = side.labelled(call, result)
            found = {name: v for name, v in results.items() if hasattr(v, "stop_gradient")}
            self.labels, self.traced = list(found), True
            return [*found.values(), paddle.assign(self.unit)]

        self.place = paddle.jit.not_to_static(place)
        self.collect = paddle.jit.not_to_static(collect)

    def forward(self, tensors: Any) -> list[Any]:
        args, kwargs = self.place(tensors)
        return self.collect(self.function(*args, **kwargs))


def _identity(shape: tuple[int, ...]) -> Any:
    """A convolution that changes no value, though the predictor changes their order in memory."""
    channels = shape[1]
    layer = getattr(paddle.nn, f"Conv{len(shape) - 2}D")(channels, channels, 1, bias_attr=False)
    layer.weight.set_value(np.eye(channels, dtype="float32").reshape(layer.weight.shape))
    return layer


def translated(function: Any) -> Any:
    """As ``to_static`` runs it by default, even if its graph is too small to be worth one."""
    os.environ["MIN_GRAPH_SIZE"] = "0"

    def model(args: Any, kwargs: Any) -> Any:
        return function(*args, **kwargs)

    # What Paddle has translated, and what it has given up on, it remembers by the code.
    model.__code__ = model.__code__.replace(co_firstlineno=next(_MODELS))
    static = paddle.jit.to_static(model)

    def run(*args: Any, **kwargs: Any) -> Any:
        try:
            return static(args, kwargs)
        except Exception as error:
            if type(error).__name__ == "InnerError":
                raise Untraceable(str(error)) from error
            raise

    return run


def _arrays(call: dict[str, Any]) -> dict[str, Array]:
    given = argument_leaves(call["args"], call["kwargs"])
    return {label: value for label, value in given.items() if isinstance(value, Array)}


def train(side: Side, call: dict[str, Any], outputs: list[str], amp: str | None) -> dict[str, Any]:
    function, weights = side.function(call)
    tensors = {label: side.tensor(array) for label, array in _arrays(call).items()}
    model = _Model(side, function, call)
    try:
        with side.mixed_precision(amp) if amp else contextlib.nullcontext():
            found = paddle.jit.to_static(model, full_graph=True)(list(tensors.values()))
    except Exception as error:
        if model.traced:
            raise
        raise Untraceable(str(error)) from error
    results = dict(zip(model.labels, found, strict=False))
    values = {label: side.array(value) for label, value in results.items()}
    trainable = {label: x for label, x in tensors.items() if side.needs_grad(x)} | weights
    if trainable and (live := side.differentiable(results, outputs)):
        values.update(side.backward(call["seed"], live, trainable, "dense", "once"))
    return {"values": values}


def export(
    side: Side, call: dict[str, Any], prefix: str, unknown: bool, convolved: list[int]
) -> dict[str, Any]:
    specs = []
    for index, array in enumerate(_arrays(call).values()):
        shape = list(array.data.shape)
        if unknown and shape:
            shape[0] = -1
        specs.append(paddle.static.InputSpec(shape, array.dtype, f"x{index}"))
    model = _Model(side, side.function(call)[0], call, convolved)
    model.eval()
    try:
        _save(paddle.jit.to_static(model, [specs], full_graph=True), prefix)
    except Exception as error:
        if model.traced:
            raise
        raise Untraceable(str(error)) from error
    return {"labels": model.labels}


def _save(model: Any, prefix: str) -> None:
    try:
        paddle.jit.save(model, prefix)
    except ValueError as error:
        if "is not involved in the target_vars" not in str(error):
            raise
        paddle.jit.save(model, prefix, skip_prune_program=True)  # no result needs some input


def predict(
    side: Side, call: dict[str, Any], prefix: str, labels: list[str], without: str = ""
) -> dict[str, Any]:
    from paddle import inference

    program = f"{prefix}.json" if os.path.exists(f"{prefix}.json") else f"{prefix}.pdmodel"
    config = inference.Config(program, f"{prefix}.pdiparams")
    config.disable_glog_info()
    if without == "onednn":
        config.disable_mkldnn()
    elif without:
        config.delete_pass(without)
    if side.mode == "gpu" and not call["host"]:
        config.enable_use_gpu(64, 0)
    try:
        predictor = inference.create_predictor(config)
    except Exception as error:
        raise Unprepared(f"{type(error).__name__}: {error}") from error
    arrays = {f"x{index}": array for index, array in enumerate(_arrays(call).values())}
    for name in predictor.get_input_names():
        predictor.get_input_handle(name).copy_from_cpu(np.array(arrays[name].data, order="C"))
    predictor.run()
    found = [predictor.get_output_handle(n).copy_to_cpu() for n in predictor.get_output_names()]
    return {"values": dict(zip(labels, map(from_numpy, found), strict=False))}
