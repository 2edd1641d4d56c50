"""What code asks of the GPU and the process: properties, memory, streams and settings."""

import contextlib
import os
import shutil
import time
import types

import paddle

from .autograd import _map_tensors
from .core import (
    _PADDLE2,
    Device,
    _attribute,
    _method,
    _moved,
    _type_name,
    current_device,
    gpu_available,
    gpu_place,
    is_gpu,
    is_tensor,
    on_device,
)


def _has_card():
    return paddle.is_compiled_with_cuda() and paddle.device.cuda.device_count() > 0


def _card(device):
    index = None if device is None else Device(device).index
    return current_device() if index is None else index


def get_device_properties(device=None):
    if not _has_card():
        raise RuntimeError("There is no CUDA device.")
    found = paddle.device.cuda.get_device_properties(_card(device))
    names = ("name", "major", "minor", "total_memory", "multi_processor_count")
    return types.SimpleNamespace(warp_size=32, **{name: getattr(found, name) for name in names})


def get_device_capability(device=None):
    properties = get_device_properties(device)
    return properties.major, properties.minor


def get_device_name(device=None):
    return get_device_properties(device).name


def is_bf16_supported(including_emulation=True):
    return gpu_available() and (including_emulation or get_device_properties().major >= 8)


def device_count():
    return paddle.device.cuda.device_count() or int(gpu_available())


def _memory(name):
    return lambda device=None: (
        getattr(paddle.device.cuda, name)(_card(device)) if _has_card() else 0
    )


memory_allocated = _memory("memory_allocated")
memory_reserved = _memory("memory_reserved")
max_memory_allocated = _memory("max_memory_allocated")
max_memory_reserved = _memory("max_memory_reserved")


def reset_peak_memory_stats(device=None):
    if _has_card() and _PADDLE2:
        raise NotImplementedError("Paddle 2.6 cannot reset the peaks of its memory.")
    if _has_card():
        paddle.device.cuda.reset_max_memory_allocated(_card(device))
        paddle.device.cuda.reset_max_memory_reserved(_card(device))


class Event:
    """Without a GPU all work is done when its call returns, so an event is a moment."""

    def __init__(self, enable_timing=False, blocking=False, interprocess=False):
        options = {"enable_timing": enable_timing, "blocking": blocking}
        self._event = paddle.device.Event(**options) if _has_card() else None
        self._moment = None

    def record(self, stream=None):
        self._moment = time.perf_counter()
        if self._event is not None:
            self._event.record((stream or current_stream())._stream)

    def wait(self, stream=None):
        (stream or current_stream()).wait_event(self)

    def query(self):
        return self._event is None or self._event.query()

    def synchronize(self):
        if self._event is not None:
            self._event.synchronize()

    def elapsed_time(self, end_event):
        if self._event is None:
            return (end_event._moment - self._moment) * 1000
        return self._event.event_base.elapsed_time(end_event._event.event_base)


class Stream:
    def __init__(self, device=None, priority=0, _stream=None):
        self.device = Device("cuda", _card(device))
        if _stream is None and _has_card():
            _stream = paddle.device.Stream(gpu_place(self.device.index), 1 if priority < 0 else 2)
        self._stream = _stream
        self.cuda_stream = 0 if _stream is None else _stream.stream_base.cuda_stream

    def __eq__(self, other):
        return isinstance(other, Stream) and self.cuda_stream == other.cuda_stream

    def __hash__(self):
        return hash(self.cuda_stream)

    def query(self):
        return self._stream is None or self._stream.query()

    def synchronize(self):
        if self._stream is not None:
            self._stream.synchronize()

    def record_event(self, event=None):
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event):
        if self._stream is not None:
            self._stream.wait_event(event._event)

    def wait_stream(self, stream):
        self.wait_event(stream.record_event())


def current_stream(device=None):
    place = gpu_place(_card(device)) if _has_card() else None
    return Stream(device, _stream=place and paddle.device.current_stream(place))


def on_stream(stream):
    if stream is None or stream._stream is None:
        return contextlib.nullcontext()
    return paddle.device.stream_guard(stream._stream)


def on_gpu(device):
    """A context in which this is the current GPU. ``None`` or a negative index changes none."""
    unset = device is None or type(device) is int and device < 0
    return contextlib.nullcontext() if unset else on_device(device)


def get_num_threads():
    """Of OpenMP, which a kernel on the CPU uses."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or cores)


def get_default_dtype():
    return getattr(paddle, paddle.get_default_dtype())


def set_default_dtype(d):
    paddle.set_default_dtype(_type_name(d))


def find_cuda_home():
    compiler = shutil.which("nvcc")
    usual = os.path.dirname(os.path.dirname(compiler)) if compiler else "/usr/local/cuda"
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    return home or (usual if os.path.exists(usual) else None)


def cudnn_version():
    return paddle.device.get_cudnn_version()


def save(obj, f):
    paddle.save(obj, f if hasattr(f, "write") else os.fspath(f))


def load(f, map_location=None, *, weights_only=None):
    found = paddle.load(f if hasattr(f, "read") else os.fspath(f))
    if map_location is None or callable(map_location) or isinstance(map_location, dict):
        return found
    return _map_tensors(lambda x: _moved(x, map_location), found)


@_attribute
def is_cpu(x):
    return not is_gpu(x)


@_method
def is_pinned(x):
    return paddle.in_dynamic_mode() and x.place.is_cuda_pinned_place()


@_method
def pin_memory(x):
    return x.pin_memory() if _has_card() else x


def _absent_kind(name):
    """The test for a device or a layout that no tensor of a port has."""
    return lambda x: False if is_tensor(x) else getattr(x, name)


is_mps = _absent_kind("is_mps")
is_xpu = _absent_kind("is_xpu")
is_meta = _absent_kind("is_meta")
is_nested = _absent_kind("is_nested")
is_mkldnn = _absent_kind("is_mkldnn")
is_quantized = _absent_kind("is_quantized")
