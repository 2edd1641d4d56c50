"""Collective operations. Each writes into its caller's tensors, and has ended when it returns."""

import builtins
import multiprocessing
import os

import paddle

from .arithmetic import div
from .autograd import Function
from .core import current_device, data
from .creation import clone, new_tensor, new_zeros
from .devices import _has_card
from .functional import pad
from .reductions import sum
from .shapes import cat, contiguous, flatten, numel, reshape, select, size, split, stack, view_as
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


def init_process_group(backend=None, *, world_size=-1, rank=-1, init_method="env://", timeout=None):
    """Under ``paddle.distributed.launch``, its settings count; otherwise those that torch reads."""
    if "PADDLE_TRAINER_ID" not in os.environ:
        count = world_size if world_size > 0 else int(os.environ["WORLD_SIZE"])
        rank = rank if rank >= 0 else int(os.environ["RANK"])
        if init_method in (None, "env://"):
            init_method = f"tcp://{os.environ['MASTER_ADDR']}:{os.environ['MASTER_PORT']}"
        if not init_method.startswith("tcp://"):
            raise NotImplementedError(f"Paddle cannot meet other processes at {init_method}.")
        master = init_method.removeprefix("tcp://")
        os.environ.update(
            PADDLE_MASTER=master,
            PADDLE_TRAINER_ID=str(rank),
            PADDLE_TRAINERS_NUM=str(count),
            PADDLE_CURRENT_ENDPOINT=master,
            PADDLE_TRAINER_ENDPOINTS=",".join([master] * count),
            FLAGS_selected_gpus=str(current_device()),
        )
    os.environ["PADDLE_DISTRI_BACKEND"] = "nccl" if backend != "gloo" and _has_card() else "gloo"
    paddle.distributed.init_parallel_env()


class _Workers:
    def __init__(self, processes):
        self.processes = processes

    def join(self):
        """If one of them fails, it ends the others, which would wait for it for ever."""
        from multiprocessing.connection import wait

        running = {process.sentinel: process for process in self.processes}
        while running:
            (ended := running.pop(wait(list(running))[0])).join()
            if ended.exitcode:
                for process in running.values():
                    process.terminate()
                raise RuntimeError(f"A process ended with the exit status {ended.exitcode}.")
        return True


def spawn(fn, args=(), nprocs=1, join=True, daemon=False):
    start = multiprocessing.get_context("spawn").Process
    processes = [start(target=fn, args=(rank, *args), daemon=daemon) for rank in range(nprocs)]
    for process in processes:
        process.start()
    workers = _Workers(processes)
    return None if join and workers.join() else workers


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


def _exchanged(parts, likes, group):
    """Part ``i`` goes to process ``i``. Without NCCL, Paddle must give everything to everyone."""
    if get_world_size(group) == 1:
        return list(map(_sent, parts))
    flat, counts = cat([_sent(flatten(x)) for x in parts]), list(map(numel, parts))
    if paddle.distributed.get_backend(group) == "NCCL":
        wanted = list(map(numel, likes))
        found = new_zeros(flat, builtins.sum(wanted))
        paddle.distributed.alltoall_single(
            in_tensor=flat,
            out_tensor=found,
            in_split_sizes=counts,
            out_split_sizes=wanted,
            group=group,
        )
        return split(found, wanted)
    table = [each.tolist() for each in _collected(new_tensor(flat, counts, dtype="int64"), group)]
    longest = builtins.max(1, *map(builtins.sum, table))
    rows = _collected(pad(flat, (0, longest - numel(flat))), group)
    return [split(row, cuts)[get_rank(group)] for row, cuts in zip(rows, table, strict=True)]


def all_to_all(output_tensor_list, input_tensor_list, group=None, async_op=False):
    found = _exchanged(input_tensor_list, output_tensor_list, group)
    return _received(output_tensor_list, found, async_op)


def all_to_all_single(
    output, input, output_split_sizes=None, input_split_sizes=None, group=None, async_op=False
):
    likes, parts = (
        split(x, sizes or size(x, 0) // get_world_size(group))
        for x, sizes in ((output, output_split_sizes), (input, input_split_sizes))
    )
    return _received([output], [cat(list(map(flatten, _exchanged(parts, likes, group))))], async_op)


class _Exchange(Function):
    @staticmethod
    def forward(ctx, group, likes, *parts):
        ctx.group, ctx.likes = group, [x.detach() for x in parts]
        return tuple(map(clone, map(view_as, _exchanged(parts, likes, group), likes)))

    @staticmethod
    def backward(ctx, *grads):
        return None, None, *_Exchange.apply(ctx.group, ctx.likes, *grads)


def differentiable_all_to_all(output_tensor_list, input_tensor_list, group=None):
    found = _Exchange.apply(group, [x.detach() for x in output_tensor_list], *input_tensor_list)
    return tuple(map(_write, output_tensor_list, found))


def differentiable_all_gather(tensor, group=None):
    count = get_world_size(group)
    return _Exchange.apply(group, [tensor.detach()] * count, *[tensor] * count)


def differentiable_all_reduce(tensor, *, group=None):
    return sum(stack(differentiable_all_gather(tensor, group)), 0)
