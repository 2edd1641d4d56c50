"""torch's autograd.Function, on top of Paddle's PyLayer."""

import builtins
import functools
import inspect
import weakref

import paddle

from .core import _cast, _is_floating, _tracked, _type_name, device, is_tensor, requires_grad_
from .creation import _filled
from .shapes import contiguous, reshape, size


class _Context:
    """What ``forward`` hands to ``backward``."""

    def __init__(self, needs_input_grad):
        self.needs_input_grad = needs_input_grad
        self.saved_tensors = ()
        self._constant = []
        self._materialize = True

    @property
    def saved_variables(self):
        return self.saved_tensors

    def save_for_backward(self, *tensors):
        self.saved_tensors = tensors

    def mark_non_differentiable(self, *tensors):
        self._constant += tensors

    def mark_dirty(self, *tensors):
        """Nothing to record: a changed input is among the results, which carry the gradient."""

    def set_materialize_grads(self, value):
        """Unused results always get zeros, which give the same gradients as ``None``."""


class _Call:
    """One call of a Function whose results need gradients."""

    def __init__(self, function, ctx, args, results):
        self.function, self.ctx = function, ctx
        self.inputs = [i for i, needed in enumerate(ctx.needs_input_grad) if needed]
        self.layouts = [(size(args[i]), args[i].dtype, device(args[i])) for i in self.inputs]
        self.outputs = [
            i
            for i, y in enumerate(results)
            if is_tensor(y) and _is_floating(y) and not builtins.any(y is c for c in ctx._constant)
        ]
        self.others = [
            (size(y), y.dtype, device(y)) if is_tensor(y) and i not in self.outputs else None
            for i, y in enumerate(results)
        ]

    def backward(self, *given):
        grads = [layout and _filled(layout[0], 0, *layout[1:]) for layout in self.others]
        for position, grad in zip(self.outputs, given, strict=False):
            grads[position] = contiguous(grad)
        found = _traced(self.function.backward)(self.ctx, *grads)
        found = found if isinstance(found, (tuple, list)) else (found,)
        if len(found) <= self.inputs[-1]:
            name = self.function.__name__
            raise RuntimeError(f"{name}.backward returned too few gradients: {len(found)}.")
        fitted = [
            self._fit(found[i], *layout)
            for i, layout in zip(self.inputs, self.layouts, strict=False)
        ]
        return tuple(fitted) if len(fitted) > 1 else fitted[0]

    def _fit(self, grad, shape, dtype, place):
        """Paddle wants a gradient for every input and checks none, so that is done here."""
        if grad is None:
            return _filled(shape, 0, dtype, place)
        extra = len(grad.shape) - len(shape)
        known = [-1 if is_tensor(n) else n for n in shape]
        pairs = list(zip(known, list(grad.shape)[extra:], strict=False))
        if extra < 0 or builtins.any(n not in (1, -1, m) and m != -1 for n, m in pairs):
            raise RuntimeError(
                f"{self.function.__name__}.backward returned a gradient of shape "
                f"{list(grad.shape)} for an input of shape {known}."
            )
        axes = [*range(extra), *(extra + i for i, (n, m) in enumerate(pairs) if n == 1 != m)]
        return _cast(reshape(grad.sum(axes), shape) if axes else grad, dtype)


def _traced(function):
    return function if paddle.in_dynamic_mode() else paddle.jit.dy2static.Call(function)


class _Layer(paddle.autograd.PyLayer):
    """Joins results that are already computed to the inputs that need gradients."""

    @staticmethod
    def forward(ctx, call, results, *inputs):
        ctx.call = call
        ctx.save_for_backward(*[x for x in call.ctx.saved_tensors if x is not None])
        call.present = [x is not None for x in call.ctx.saved_tensors]
        call.ctx.saved_tensors = ()
        return results()

    @staticmethod
    def backward(ctx, *grads):
        call, saved = ctx.call, iter(ctx.saved_tensor() or ())
        call.ctx.saved_tensors = tuple(next(saved) if there else None for there in call.present)
        return call.backward(*grads)


def _attach(call, inputs, outputs):
    joined = _Layer.apply(call, lambda: tuple(outputs), *inputs)
    joined = joined if isinstance(joined, (tuple, list)) else (joined,)
    alive, name = weakref.ref(call), call.function.__name__

    def guard(grad):  # Paddle frees a PyLayer after one backward(), and would crash on a second
        if alive() is None:
            raise RuntimeError(f"backward() cannot pass through {name} twice; use paddle.grad.")

    for y in joined:
        y.register_hook(guard)
    return joined


def _attach_static(call, inputs, outputs):
    joined = paddle.static.nn.static_pylayer(
        lambda *_: [paddle.assign(y) for y in outputs], inputs, call.backward
    )
    return joined if isinstance(joined, (tuple, list)) else (joined,)


class Function:
    """A PyLayer that is written as for torch.

    ``backward`` returns one value for each argument of ``forward``, and may use
    ``ctx.saved_tensors`` and ``ctx.needs_input_grad``.
    """

    setup_context = None

    @staticmethod
    def backward(ctx, *grads):
        raise NotImplementedError("This function has no gradient.")

    @classmethod
    def apply(cls, *args, **kwargs):
        lead = () if cls.setup_context else (None,)
        bound = inspect.signature(cls.forward).bind(*lead, *args, **kwargs)
        bound.apply_defaults()
        args = bound.args[len(lead) :]
        ctx = _Context(tuple(_tracked(x) and _is_floating(x) for x in args))
        with paddle.no_grad():
            result = _traced(cls.forward)(*(ctx,)[: len(lead)], *args, **bound.kwargs)
            if cls.setup_context:
                _traced(cls.setup_context)(ctx, args, result)
        results = list(result) if isinstance(result, tuple) else [result]
        call = _Call(cls, ctx, args, results)
        for i, y in enumerate(results):
            if is_tensor(y) and builtins.any(y is x for x in (*args, *results[:i])):
                results[i] = y.detach()
        if call.inputs and call.outputs:
            attach = _attach if paddle.in_dynamic_mode() else _attach_static
            joined = attach(
                call, [args[i] for i in call.inputs], [results[i] for i in call.outputs]
            )
            for i, y in zip(call.outputs, joined, strict=False):
                results[i] = y
        return tuple(results) if isinstance(result, tuple) else results[0]


def once_differentiable(backward):
    @functools.wraps(backward)
    def once(ctx, *grads):
        with paddle.no_grad():
            return _traced(backward)(ctx, *grads)

    return once


def custom_fwd(forward=None, *, cast_inputs=None, device_type=None):
    """Under automatic mixed precision, casts the floating inputs and runs without it."""
    if forward is None:
        return functools.partial(custom_fwd, cast_inputs=cast_inputs)

    @functools.wraps(forward)
    def cast(*args, **kwargs):
        if cast_inputs is None or not is_autocast_enabled():
            return _traced(forward)(*args, **kwargs)
        args = [_cast(x, cast_inputs) if is_tensor(x) and _is_floating(x) else x for x in args]
        with paddle.amp.auto_cast(enable=False):
            return _traced(forward)(*args, **kwargs)

    return cast


def is_autocast_enabled(device_type=None):
    tracer = paddle.base.framework._dygraph_tracer()
    return tracer is not None and not str(tracer._amp_level).endswith("O0")


def autocast(device_type=None, dtype=None, enabled=True, cache_enabled=None):
    if isinstance(device_type, bool):  # torch.cuda.amp.autocast(enabled)
        enabled = device_type
    return paddle.amp.auto_cast(enable=enabled, dtype=_type_name(dtype or "float16"))


def Variable(data, requires_grad=False, volatile=False):
    return requires_grad_(data.detach(), requires_grad)


def grad(outputs, inputs, grad_outputs=None, retain_graph=None, create_graph=False, **options):
    return tuple(paddle.grad(outputs, inputs, grad_outputs, retain_graph, create_graph, **options))
