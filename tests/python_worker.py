"""Runs the ``sample_*`` functions of a module on torch or Paddle, and prints what they give.

Usage: python_worker.py torch|paddle FOLDER MODULE
"""

import importlib
import json
import sys
import zlib  # noqa: F401  Paddle 2.6 can crash unless this is loaded before it.

import numpy as np

mode, folder, module_name = sys.argv[1:]
framework = importlib.import_module("torch" if mode == "torch" else "paddle")


def tensor(array, trainable=False):
    if mode == "torch":
        return framework.tensor(array, requires_grad=trainable)
    return framework.to_tensor(array, stop_gradient=not trainable)


def inputs():
    rng = np.random.default_rng(0)
    shapes = {"x": (3, 4), "y": (3, 4), "v": (4,), "img": (2, 4, 5, 6)}
    arrays = {name: rng.standard_normal(shape).astype("float32") for name, shape in shapes.items()}
    arrays["d"] = rng.standard_normal((3, 4))
    values = {name: tensor(array, True) for name, array in arrays.items()}
    values["n"] = tensor(np.array([[1, -3, 0, 5], [2, 2, -1, 3], [0, 4, -5, 1]], "int32"))
    values["i"] = tensor(np.array([[2, 0], [1, 1], [2, 2]]))
    values["m"] = tensor(arrays["y"] > 0)
    values["e"] = tensor(np.zeros((0, 4), "float32"))
    return values


def same(layer):
    for _, parameter in layer.named_parameters():
        shape = tuple(parameter.shape)
        values = np.cos(np.arange(np.prod(shape), dtype="float32")).reshape(shape)
        parameter.data.copy_(tensor(values)) if mode == "torch" else parameter.set_value(values)
    return layer


def described(value, found):
    if isinstance(value, framework.Tensor):
        real_view = framework.view_as_real if mode == "torch" else framework.as_real
        found.append(real_view(value) if value.is_complex() else value)
        array = value.detach().numpy()
        values = np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array
        return {"dtype": str(array.dtype), "shape": array.shape, "values": values.ravel().tolist()}
    if isinstance(value, (tuple, list)):
        return [described(item, found) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def trainable(x):
    floating = "float" in str(x.dtype).lower() and 0 not in list(x.shape)
    return floating and (x.requires_grad if mode == "torch" else not x.stop_gradient)


def run(function, static):
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    given = {name: value for name, value in inputs().items() if name in names}
    if static:
        function = framework.jit.to_static(function, full_graph=True)
    outputs, loss = [], None
    result = described(function(*[given.get(name, same) for name in names]), outputs)
    for y in filter(trainable, outputs):
        array = y.detach().numpy()
        weights = np.sin(np.arange(array.size) + 1.0).reshape(array.shape).astype(array.dtype)
        term = (y * tensor(np.asarray(weights))).sum()
        term = term.double() if mode == "torch" else term.astype("float64")
        loss = term if loss is None else loss + term
    if loss is not None:
        loss.backward()
    gradients = {
        name: described(framework.zeros_like(x) if x.grad is None else x.grad, [])
        for name, x in given.items()
        if trainable(x)
    }
    return {"result": result, "gradients": gradients}


def main():
    sys.path.insert(0, folder)
    results = {}
    for name, function in list(vars(importlib.import_module(module_name)).items()):
        graph = mode == "paddle" and name.startswith("sample_static_")
        for key in [name, f"{name} static"][: name.startswith("sample_") + graph]:
            print(key, file=sys.stderr, flush=True)  # shows where a crash happened
            try:
                results[key] = run(function, key != name)
            except Exception as error:
                lines = [line for line in str(error).splitlines() if line.strip()]
                results[key] = {"error": f"{type(error).__name__}: {' '.join(lines)[-300:]}"}
    print("\n" + json.dumps(results))


if __name__ == "__main__":
    main()
