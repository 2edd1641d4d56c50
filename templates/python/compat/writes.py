"""Writes into tensors, and the views that must see them.

Paddle's views share memory with their base, but not its place in the graph of gradients, and in a
static graph they share nothing. So each view is remembered with the function that made it. A write
goes to the base, and every view that is still in use is then taken from it again.
"""

import builtins
import weakref

import paddle

from .arithmetic import _category
from .core import (
    _PADDLE2,
    _by_parts,
    _cast,
    _is_complex,
    _is_empty,
    _method,
    _tracked,
    _type_name,
    _unwatched,
    _wide,
    data,
    device_of,
    is_tensor,
    unwatch,
)
from .creation import clone
from .graphs import apart
from .shapes import _broadcast, numel, size

# By the id of each view in use: a weak reference to it, its base, the function, its graph, and
# whether it would be contiguous in torch if its base is.
_VIEWS = {}


def _graph():
    return None if paddle.in_dynamic_mode() else paddle.static.default_main_program()


def _view(x, function, certain=True, dense=True):
    """``function(x)``: a view in torch, if that is ``certain`` or if it is one in Paddle too."""
    view = function(x)
    if view is x or _is_empty(view):
        return view
    if certain or paddle.in_dynamic_mode() and view._is_shared_buffer_with(x):
        key, forget = id(view), _VIEWS.pop
        _VIEWS[key] = (weakref.ref(view, lambda _: forget(key, None)), x, function, _graph(), dense)
    return view


def latest(x):
    """In a static graph, the value that has replaced ``x`` through writes."""
    return x if paddle.in_dynamic_mode() else paddle.jit.dy2static.Ld(x)


def _rebind(x, value):
    """In a static graph, lets ``value`` stand wherever ``x`` is read from now on."""
    program, translation = paddle.static.default_main_program(), paddle.jit.dy2static
    if isinstance(x, paddle.static.Variable):
        replaced = translation.program_translator.ProgramTranslator.get_instance()._inplace_map
        replaced.add(program, latest(x).desc.id(), value)
    else:
        translation.parameter_recorder._global_inplace_map.add(program, latest(x), value)


def _in_place_of(x, value):
    """``value``, as a result that depends on ``x`` with a gradient of zero."""
    if _is_complex(x):
        return _by_parts(_in_place_of, x, value)
    return _cast(paddle.where(paddle.ones_like(x, "bool"), _wide(value), _wide(clone(x))), x.dtype)


def outlives_graph(x):
    """Whether, in a graph, it is a buffer, a parameter or the caller's tensor."""
    if paddle.in_dynamic_mode() or isinstance(x := latest(x), paddle.Tensor):
        return False
    if isinstance(x, paddle.static.Variable):
        return x.persistable or x.is_data
    maker = x.get_defining_op()
    return x.persistable or bool(maker and maker.name() == "pd_op.data")


def reserve(x):
    """After a write into such a tensor. Paddle 3 would reuse its memory for the next result."""
    if not isinstance(x, paddle.static.Variable):
        latest(x).persistable = True


def _store(x, value):
    eager, outside = paddle.in_dynamic_mode(), outlives_graph(x)
    narrow_type = _PADDLE2 and not eager and _type_name(x.dtype) in ("uint8", "int8", "int16")
    if eager and not (_tracked(x) or _tracked(value)):
        paddle.assign(value.detach(), x.detach())
    elif not eager and _link(x):
        _rebind(x, value)
    elif _PADDLE2 and outside and not (_tracked(x) or _tracked(value)):
        paddle.assign(value, latest(x))  # item assignment would write into a copy
    elif 0 < len(x.shape) < 7 and not narrow_type:  # what item assignment can take
        latest(x)[...] = _unwatched(value)
    elif eager:  # a constant would leave ``x`` its old gradient
        paddle.assign(value if _tracked(value) else _in_place_of(x, value), x)
    else:
        with paddle.base.framework._stride_in_no_check_dy2st_diff():
            if _PADDLE2:
                paddle.assign(value, latest(x))
            else:
                _rebind(x, paddle._C_ops.assign_out_(value, latest(x)))
    if outside:
        reserve(x)


def _views():
    """The views in use, each with its base and function. Those of other graphs do not count."""
    graph = _graph()
    links = [(view(), *rest) for view, *rest in list(_VIEWS.values())]
    return [link[:3] for link in links if link[0] is not None and link[3] is graph]


def _link(x):
    """The base of a view and the function that made it; ``None`` for any other tensor."""
    if paddle.in_dynamic_mode():
        return _VIEWS[id(x)][1:3] if id(x) in _VIEWS else None
    return next((link[1:] for link in _views() if _is_same(link[0], x)), None)


def _stands_alone(x):
    """Whether a write into it concerns only its own memory: no view, and no gradient."""
    is_linked = builtins.any(x is view or x is base for view, base, _ in _views())
    return not (is_linked or _tracked(x) or _is_empty(x)) and x.is_contiguous()


def _is_dense(x):
    """Whether torch would find it contiguous. A static graph has no strides to ask."""
    if paddle.in_dynamic_mode():
        return _is_empty(x) or x.is_contiguous()
    for view, base, _ in _views():
        if _is_same(view, x):
            return _VIEWS[id(view)][4] and _is_dense(base)
    return True


def _is_same(a, b):
    if paddle.in_dynamic_mode() or type(a) is not type(b):
        return a is b
    return latest(a) is latest(b) if _PADDLE2 else latest(a).is_same(latest(b))


def _placed(base, function, value):
    """A copy of ``base`` in which the view ``function(base)`` holds ``value``."""
    flat, sizes = paddle.flatten(_wide(paddle.assign(latest(base)))), list(size(base))
    with device_of(base):
        places = function(paddle.arange(numel(base), dtype="int64").reshape(sizes))
    flat = paddle.scatter(flat, places.reshape([-1]), _wide(value).reshape([-1]))
    return _cast(flat.reshape(sizes), base.dtype)


def _refresh(base, everything):
    for view, parent, function in _views():
        if _is_same(parent, base):
            if everything or not view._is_shared_buffer_with(base):
                _store(view, paddle.assign(function(latest(base))))
            _refresh(view, everything)


def _write(x, value):
    """Stores ``value`` in ``x``, so that its base and their views show it, and their gradients."""
    if _is_empty(x):
        return x
    if _category(_type_name(value.dtype)) > _category(_type_name(x.dtype)):
        names = _type_name(value.dtype), _type_name(x.dtype)
        raise RuntimeError("A result of {} cannot be stored in a tensor of {}.".format(*names))
    value = _broadcast(_cast(value, x.dtype), size(x))
    in_graph = not paddle.in_dynamic_mode() or _tracked(x) or _tracked(value)
    base, links = x, []
    while link := _link(base):
        base = link[0]
        links.append(link)
    direct = not in_graph and x._is_shared_buffer_with(base)
    with paddle.set_grad_enabled(in_graph):  # the rest of a graph's base keeps its gradient
        for link in () if direct else links:
            value = _placed(*link, value)
        _store(x if direct else base, value)
        _refresh(base, in_graph)
    return latest(x)


def _write_out(out, result):
    if isinstance(out, (tuple, list)):
        return tuple(map(_write_out, out, result))
    if list(out.shape) == list(result.shape):
        return _write(out, result)
    return _replace(out, _cast(result, out.dtype))


def with_out(function):
    """A helper that also takes ``out=``: a tensor that gets the result, and its shape."""

    def call(*args, out=None, **kwargs):
        if out is None:
            return function(*args, **kwargs)
        if is_tensor(out[0] if isinstance(out, (tuple, list)) else out):
            return _write_out(out, function(*args, **kwargs))
        return function(*args, out=out, **kwargs)  # another object's method

    return apart(call)


def _replace(x, value):
    """Gives ``x`` the memory and shape of ``value``. Views of ``x`` stay with the old memory."""
    for view, base, _ in _views():
        if _is_same(view, x) or _is_same(base, x):
            _VIEWS.pop(id(view), None)
    if not paddle.in_dynamic_mode():
        _rebind(x, paddle.assign(value))
        return latest(x)
    unwatch(x)  # what detach() gave stays as it is
    x.get_tensor()._share_data_with(value.get_tensor())
    return x


def _overwrite(x, function, *args, **kwargs):
    """Stores ``function(x, ...)`` in ``x``. Its gradient may need the values from before."""

    def kept(value):
        live = is_tensor(value) and paddle.in_dynamic_mode() and not _is_empty(value)
        return clone(value) if value is x or live and value._is_shared_buffer_with(x) else value

    operands = (x, *args)
    if builtins.any(map(_tracked, (*operands, *kwargs.values()))) and not _is_empty(x):
        operands = map(kept, operands)
    return _write(x, function(*operands, **kwargs))


def _in_place(function, name=None):
    """The form of a helper that stores its result in its first argument."""
    name = name or f"{function.__name__}_"
    return _method(lambda x, *args, **kwargs: _overwrite(x, function, *args, **kwargs), name)


def set_data(x, value):
    if not is_tensor(x):
        x.data = value
    elif x.shape == value.shape and x.dtype == value.dtype:
        _write(data(x), value.detach())
    else:
        x.data = value.detach()
