"""Collective operations. Each writes into its caller's tensors, and has ended when it returns."""

import paddle

from .arithmetic import div
from .core import data
from .creation import clone
from .shapes import contiguous, flatten, reshape, select, stack, view_as
from .writes import _write


class _Finished:
    """What ``async_op=True`` returns."""

    def wait(self, timeout=None):
        return True

    is_completed = wait


def _sent(x):
    return clone(contiguous(x.detach()))


def _received(targets, values, async_op):
    for x, value in zip(targets, values, strict=True):
        _write(data(x), view_as(value, x))
    return _Finished() if async_op else None


def get_world_size(group=None):
    return paddle.distributed.get_world_size(group)


def get_rank(group=None):
    return paddle.distributed.get_rank(group)


def get_global_rank(group, group_rank):
    return group_rank if group is None else group.ranks[group_rank]


def new_group(ranks=None):
    return paddle.distributed.new_group(ranks and sorted(ranks))


def barrier(group=None, async_op=False, device_ids=None):
    if get_world_size(group) > 1:
        paddle.distributed.barrier(group)
    return _received((), (), async_op)


def _combined(x, op, group):
    """The reduction over all processes. Not every back end of Paddle's can average."""
    kinds, x = paddle.distributed.ReduceOp, _sent(x)
    if get_world_size(group) > 1:
        paddle.distributed.all_reduce(x, kinds.SUM if op in (None, kinds.AVG) else op, group)
    return div(x, get_world_size(group)) if op == kinds.AVG else x


def _collected(x, group):
    if get_world_size(group) == 1:
        return [_sent(x)]
    paddle.distributed.all_gather(found := [], _sent(flatten(x)), group)
    return [view_as(each, x) for each in found]


def all_reduce(tensor, op=None, group=None, async_op=False):
    return _received([tensor], [_combined(tensor, op, group)], async_op)


def broadcast(tensor, src, group=None, async_op=False):
    x = _sent(tensor)
    if get_world_size(group) > 1:
        paddle.distributed.broadcast(x, src, group)
    return _received([tensor], [x], async_op)


def all_gather(tensor_list, tensor, group=None, async_op=False):
    return _received(tensor_list, _collected(tensor, group), async_op)


def all_gather_into_tensor(output_tensor, input_tensor, group=None, async_op=False):
    return _received([output_tensor], [stack(_collected(input_tensor, group))], async_op)


def all_gather_object(object_list, obj, group=None):
    found = [obj]
    if get_world_size(group) > 1:
        paddle.distributed.all_gather_object(found := [], obj, group)
    object_list[:] = found


def reduce_scatter_tensor(output, input, op=None, group=None, async_op=False):
    parts = reshape(_combined(input, op, group), get_world_size(group), -1)
    return _received([output], [select(parts, 0, get_rank(group))], async_op)
