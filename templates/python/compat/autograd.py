"""torch's autograd.Function, on top of Paddle's PyLayer."""

import builtins
import copy
import functools
import inspect
import numbers
import warnings
import weakref

import paddle

from .core import (
    _AMP_OFF,
    _PADDLE2,
    _SAVED_TRAINABLE,
    _amp_set,
    _function,
    _is_empty,
    _is_floating,
    _tracked,
    _unwatched,
    data,
    device,
    is_tensor,
    requires_grad_,
)
from .creation import _filled, clone, to
from .graphs import apart, untranslated
from .reductions import sum
from .shapes import Size, contiguous, reshape, size
from .writes import _VIEWS, _is_same, _write, latest


class _Context:
    """What ``forward`` hands to ``backward``."""

    def __init__(self, needs_input_grad):
        self.needs_input_grad = needs_input_grad
        self._saved, self._changed = (), False
        self._constant, self._dirty = [], []
        self._materialize = True

    @property
    def saved_tensors(self):
        if self._changed:
            raise RuntimeError(
                "One of the tensors needed for gradient computation has been modified by an "
                "inplace operation."
            )
        return self._saved

    saved_variables = saved_tensors

    def save_for_backward(self, *tensors):
        self._saved = tensors

    def save_for_forward(self, *tensors):
        """For forward-mode differentiation, which a port does not have."""

    def mark_non_differentiable(self, *tensors):
        self._constant += tensors

    def mark_dirty(self, *tensors):
        self._dirty += tensors

    def set_materialize_grads(self, value):
        self._materialize = value

    def _kept(self):
        """The attributes by their names, and the saved tensors by their positions."""
        return {**vars(self), **dict(enumerate(self._saved))}

    def _exchange(self, tensors):
        self._saved = tuple(tensors.get(i, x) for i, x in enumerate(self._saved))
        vars(self).update({key: x for key, x in tensors.items() if isinstance(key, str)})


def _is_among(x, values):
    return builtins.any(x is value for value in values)


class _Call:
    """One call of a Function whose results need gradients."""

    def __init__(self, function, ctx, args, results):
        self.function, self.ctx = function, ctx
        self.pending = {}
        self.inputs = [i for i, needed in enumerate(ctx.needs_input_grad) if needed]
        self.layouts = [(size(args[i]), args[i].dtype, device(args[i])) for i in self.inputs]
        self.leaves = [paddle.in_dynamic_mode() and args[i].is_leaf for i in self.inputs]
        # A tensor that is returned twice gets its whole gradient in the last place.
        self.outputs = [
            i
            for i, y in enumerate(results)
            if is_tensor(y)
            and _is_floating(y)
            and not _is_among(y, [*ctx._constant, *results[i + 1 :]])
        ]
        self.others = [(size(y), y.dtype, device(y)) if is_tensor(y) else None for y in results]
        self.versions = []  # of the saved tensors, when the call ends
        self.own, self.sources = {}, []

    def detach_results(self, results, inputs):
        """A result on ``ctx`` would keep its own graph alive for ever, so it is kept detached."""
        kept = self.ctx._kept()
        self.own = {key: i for key, x in kept.items() for i in self.outputs if x is results[i]}
        self.sources = list(map(_unwatched, inputs)) if self.own else []
        self.ctx._exchange({key: kept[key].detach() for key in self.own})

    def attach_results(self):
        """A second derivative flows through them, and into ``backward`` again."""
        again, kept = copy.copy(self), self.ctx._kept()
        again.ctx, again.pending = copy.copy(self.ctx), {}
        results = {i: kept[key].detach() for key, i in self.own.items()}
        again.outputs = list(results)
        joined = dict(zip(results, _attach(again, self.sources, results.values()), strict=True))
        self.ctx._exchange({key: joined[i] for key, i in self.own.items()})

    def backward(self, *given):
        grads = [None] * len(self.others)
        for position, grad in zip(self.outputs, given, strict=False):
            grads[position] = grad if grad is None else contiguous(grad)
        for position, layout in enumerate(self.others):
            if layout and grads[position] is None and self.ctx._materialize:
                grads[position] = _filled(layout[0], 0, *layout[1:])
        found = _traced(self.function.backward)(self.ctx, *grads)
        found = found if isinstance(found, (tuple, list)) else (found,)
        if len(found) <= self.inputs[-1]:
            name = self.function.__name__
            raise RuntimeError(f"{name}.backward returned too few gradients: {len(found)}.")
        fitted = [
            None if found[i] is None and is_leaf else self._fit(found[i], *layout)
            for i, layout, is_leaf in zip(self.inputs, self.layouts, self.leaves, strict=False)
        ]
        return tuple(fitted)

    def _fit(self, grad, shape, dtype, place):
        """Paddle wants a gradient for every computed input, and checks none."""
        if _PADDLE2 and paddle.in_dynamic_mode() and 0 in shape:
            grad = _filled([1], 0, dtype, place)  # one without memory would crash the next step
            grad.get_tensor()._set_dims(list(shape))
            return grad
        if grad is None:
            return _filled(shape, 0, dtype, place)
        grad = grad if is_tensor(grad) else grad.to_dense()  # a sparse one
        extra = len(grad.shape) - len(shape)
        known = [-1 if is_tensor(n) else n for n in shape]
        pairs = list(zip(known, list(grad.shape)[extra:], strict=False))
        if extra < 0 or builtins.any(n not in (1, -1, m) and m != -1 for n, m in pairs):
            raise RuntimeError(
                f"{self.function.__name__}.backward returned a gradient of shape "
                f"{list(grad.shape)} for an input of shape {known}."
            )
        axes = [*range(extra), *(extra + i for i, (n, m) in enumerate(pairs) if n == 1 != m)]
        return to(reshape(sum(grad, axes), shape) if axes else grad, dtype=dtype)


def _traced(function):
    return function if paddle.in_dynamic_mode() else paddle.jit.dy2static.Call(function)


def _versions(tensors):
    return [x.inplace_version for x in tensors if x is not None and not _is_empty(x)]


# Paddle turns what a PyLayer's backward raises into an OSError. This holds the original.
_BACKWARD_ERROR = []


@functools.cache
def _token():
    """What passes between the PyLayers below. It lies on the host, and gives a GPU no work."""
    return paddle.to_tensor([0.0], "float32", paddle.CPUPlace())


class _Layer(paddle.autograd.PyLayer):
    """Joins results that are already computed to the inputs that need gradients."""

    @staticmethod
    def forward(ctx, call, results, source):
        ctx.call = call
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*[x for x in call.ctx._saved if x is not None])
        call.present = [x is not None for x in call.ctx._saved]
        call.ctx._saved = ()
        return results()

    @staticmethod
    def backward(ctx, *grads):
        call, saved = ctx.call, list(ctx.saved_tensor() or ())
        call.ctx._changed = _versions(saved) != call.versions
        call.ctx._saved = tuple(saved.pop(0) if there else None for there in call.present)
        try:
            if call.own and paddle.is_grad_enabled():
                call.attach_results()
            grads = call.backward(*grads)
        except Exception as error:
            _BACKWARD_ERROR[:] = [error]
            raise
        call.ctx._saved = ()
        if len(grads) == 1:
            return grads[0]
        call.pending.update(enumerate(grads))
        return _token().detach()


class _Tap(paddle.autograd.PyLayer):
    """Hands one of several inputs its gradient.

    A PyLayer must return None for each input that ``paddle.grad`` leaves out, yet cannot tell which
    these are. So each PyLayer here has a single input.
    """

    @staticmethod
    def forward(ctx, take, x):
        ctx.take = take
        return _token().detach()

    @staticmethod
    def backward(ctx, _):
        return ctx.take()


def _attach(call, inputs, outputs):
    source = inputs[0]
    if len(inputs) > 1:
        takers = (functools.partial(call.pending.pop, i) for i in range(len(inputs)))
        source = paddle.add_n(list(map(_Tap.apply, takers, inputs)))
    joined = _Layer.apply(call, lambda: tuple(outputs), source)
    joined = joined if isinstance(joined, (tuple, list)) else (joined,)
    alive, name = weakref.ref(call), call.function.__name__

    def guard(grad):  # Paddle frees a PyLayer after one backward(), and would crash on a second
        if alive() is None:
            message = f"backward() cannot pass through {name} twice; use paddle.grad."
            warnings.warn(message, stacklevel=2)  # Paddle drops the text of a hook's exception
            raise RuntimeError(message)

    for y in joined:
        y.register_hook(guard)
    return joined


def _attach_static(call, inputs, outputs):
    call.ctx._constant, call.ctx._dirty = [], []
    call.others = [None if i in call.outputs else layout for i, layout in enumerate(call.others)]
    state = vars(call.ctx)
    state["layouts"], state["others"] = call.layouts, call.others
    kept = []
    _map_tensors(kept.append, state)
    trainable = [builtins.any(x is y for y in (*inputs, *outputs)) for x in kept]
    pipe = paddle.jit.dy2static.py_layer.StaticPyLayerContext()
    # The blocks see only the operator's inputs, and the backward block only what is saved.
    extra = [_constant_copy(x) for x in (*outputs, *kept)]

    def forward(pipe, *_):
        if kept:
            pipe.save_for_backward(*map(paddle.assign, extra[len(outputs) :]))
        return [paddle.assign(y) for y in extra[: len(outputs)]]

    def backward(pipe, *grads):
        # Paddle 2.6 fails on a saved tensor that nothing reads.
        saved = [_constant_copy(x) for x in pipe.saved_tensor()] if kept else []
        _SAVED_TRAINABLE.extend(x for x, flag in zip(saved, trainable, strict=True) if flag)
        state.update(_map_tensors(lambda _: saved.pop(0), state))
        call.layouts, call.others = state["layouts"], state["others"]
        grads = map(_constant_copy, grads)  # so that a nested Function only computes
        try:
            with _amp_set(*_AMP_OFF):  # it is traced now, but runs after auto_cast has ended
                return [*map(paddle.assign, call.backward(*grads)), *[None] * len(extra)]
        finally:
            _SAVED_TRAINABLE.clear()

    joined = paddle.static.nn.static_pylayer(
        functools.partial(forward, pipe), [*inputs, *extra], functools.partial(backward, pipe)
    )
    joined = joined if isinstance(joined, (tuple, list)) else (joined,)
    for y in joined:
        y.stop_gradient = False
    return joined


def _constant_copy(x):
    return requires_grad_(paddle.assign(x), False)


def _map_tensors(function, value):
    if isinstance(value, dict):
        return {key: _map_tensors(function, item) for key, item in value.items()}
    if type(value) in (list, tuple, Size):
        return type(value)(_map_tensors(function, item) for item in value)
    return function(value) if is_tensor(value) else value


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
    @apart
    @paddle.jit.not_to_static
    def apply(cls, *args, **kwargs):
        return untranslated(cls._apply, *args, **kwargs)

    @classmethod
    def _apply(cls, /, *args, **kwargs):
        lead = () if cls.setup_context else (None,)
        bound = inspect.signature(cls.forward).bind(*lead, *args, **kwargs)
        bound.apply_defaults()
        args = bound.args[len(lead) :]
        ctx = _Context(
            tuple(is_tensor(x) and not x.stop_gradient and _is_floating(x) for x in args)
        )
        with paddle.no_grad():
            result = _traced(cls.forward)(*(ctx,)[: len(lead)], *args, **bound.kwargs)
            if cls.setup_context:
                _traced(cls.setup_context)(ctx, args, result)
        results = _joined(cls, ctx, args, list(result) if isinstance(result, tuple) else [result])
        return tuple(results) if isinstance(result, tuple) else results[0]


def _joined(function, ctx, args, results):
    """The results of ``forward``, with ``backward`` between them and the arguments."""
    eager, saved = paddle.in_dynamic_mode(), ctx._saved
    dirty = {i: x for i, y in enumerate(results) for x in ctx._dirty if _is_same(x, y)}
    for i, y in enumerate(results):
        if i in dirty and eager and _tracked(y) and y.is_leaf:
            raise RuntimeError("A leaf tensor that requires grad is used in an in-place operation.")
        if is_tensor(y) and not eager:
            given = i in dirty or _is_among(y, args)
            results[i] = paddle.assign(y.detach()) if given else y
            results[i].stop_gradient = True
        elif is_tensor(y) and (_shares(y, args) or not y.stop_gradient or id(y) in _VIEWS):
            results[i] = clone(y.detach()) if i in dirty and _tracked_call(ctx) else data(y)
        if results[i] is not y and _is_among(y, ctx._constant):
            ctx._constant.append(results[i])
    call, joined = _Call(function, ctx, args, results), {}
    if _tracked_call(ctx) and call.outputs:
        inputs, outputs = [args[i] for i in call.inputs], [results[i] for i in call.outputs]
        if eager:
            call.detach_results([dirty.get(i, y) for i, y in enumerate(results)], inputs)
        attached = (_attach if eager else _attach_static)(call, inputs, outputs)
        joined = {id(y): new for y, new in zip(outputs, attached, strict=True)}
    ctx._constant, ctx._dirty = [], []
    for i, y in enumerate(results):
        results[i] = joined.get(id(y), y)
        if i in dirty:  # the argument itself, with its base and views, now comes from this call
            results[i] = _write(dirty[i], results[i]) if id(y) in joined else latest(dirty[i])
    call.versions = _versions(saved) if eager else []
    return results


def _shares(y, args):
    """Paddle would take such a result for a change of the argument in place."""
    tensors = (x for x in args if is_tensor(x))
    return builtins.any(x is y or not _is_empty(y) and y._is_shared_buffer_with(x) for x in tensors)


def _tracked_call(ctx):
    recording = paddle.is_grad_enabled() or not paddle.in_dynamic_mode()
    return recording and builtins.any(ctx.needs_input_grad)


def has_type(value, name):
    """Whether an operator that was made for this type computes for the value what Python does."""
    if value is None:
        return name.endswith("?")
    name = name.removesuffix("?")
    if name == "Tensor":
        return is_tensor(value)
    if name.endswith("]") and isinstance(value, (list, tuple)):
        element, count = name[:-1].split("[")
        # An operator takes one integer, where several may stand, for a list of one.
        return not (count and len(value) == 1) and builtins.all(has_type(x, element) for x in value)
    whole = numbers.Integral
    types = {
        "bool": builtins.bool,
        "int": whole,
        "int[2]": whole,
        "float": numbers.Real,
        "str": str,
    }
    types.update({"int or tuple": (whole, tuple), "int or list": (whole, list)})
    return isinstance(value, types.get(name, ()))


def once_differentiable(backward):
    @functools.wraps(backward)
    def once(ctx, *grads):
        with paddle.no_grad():
            return _traced(backward)(ctx, *grads)

    return once


def Variable(data, requires_grad=False, volatile=False):
    return requires_grad_(data.detach(), requires_grad)


@_function
def grad(outputs, inputs, grad_outputs=None, retain_graph=None, create_graph=False, **options):
    _BACKWARD_ERROR.clear()
    try:
        found = paddle.grad(outputs, inputs, grad_outputs, retain_graph, create_graph, **options)
    except OSError:
        if not _BACKWARD_ERROR:
            raise
        raise _BACKWARD_ERROR.pop() from None
    return tuple(found)


def backward(tensors, grad_tensors=None, retain_graph=None):
    paddle.autograd.backward(tensors, grad_tensors, bool(retain_graph))


def inference_mode(mode=True):
    """A context, or a decorator with or without arguments."""
    if callable(mode):
        return paddle.no_grad()(mode)
    return paddle.no_grad() if mode else paddle.enable_grad()
