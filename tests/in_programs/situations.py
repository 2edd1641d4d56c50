"""python situations.py PORT: runs each function here, and prints how it ended as a line of JSON."""

import contextlib
import gc
import json
import os
import sys
import tempfile
import traceback
import zlib  # noqa: F401  before Paddle 2.6

os.environ["MIN_GRAPH_SIZE"] = "0"
sys.path.insert(0, sys.argv[1])

import numpy as np  # noqa: E402
import paddle  # noqa: E402
import training  # noqa: E402
from numpy.testing import assert_allclose  # noqa: E402

PADDLE2 = paddle.__version__.startswith("2.")
FORMS = training.Native.apply, training.Layered.apply
ext = training.ext
VALUES = np.array([0.5, -1], "float32")


def trainable(values=VALUES):
    return paddle.to_tensor(values, stop_gradient=False)


def whole(function):
    return paddle.jit.to_static(function, full_graph=True)


def error_of(function, *args):
    try:
        function(*args)
    except Exception as error:
        return str(error)
    return "no error"


@contextlib.contextmanager
def auto_cast(level, dtype):
    """Paddle's does nothing on a CPU, so this sets what it sets on a GPU."""
    with paddle.amp.auto_cast(level=level, dtype=dtype):
        tracer = paddle.base.framework._dygraph_tracer()
        tracer._amp_level, tracer._amp_dtype = getattr(paddle.base.core.AmpLevel, level), dtype
        yield


def allocated():
    gc.collect()
    return paddle.base.core.host_memory_stat_current_value("Allocated", 0)


def exported(layer, x):
    prefix = os.path.join(tempfile.mkdtemp(dir="."), "model")
    paddle.jit.save(layer, prefix, [paddle.static.InputSpec(x.shape)])
    graph = prefix + (".pdmodel" if PADDLE2 else ".json")
    config = paddle.inference.Config(graph, f"{prefix}.pdiparams")
    predictor = paddle.inference.create_predictor(config)
    predictor.get_input_handle(*predictor.get_input_names()).copy_from_cpu(x.numpy())
    predictor.run()
    return predictor.get_output_handle(*predictor.get_output_names()).copy_to_cpu()


def test_the_first_call_is_in_a_default_graph():
    for grow in FORMS:

        def model(x, grow=grow):
            return grow(x * 2) + 1

        x = trainable()
        paddle.jit.to_static(model)(x).sum().backward()
        assert_allclose(x.grad.numpy(), 2 * np.exp(2 * VALUES), 1e-5)


def test_a_native_operator_keeps_the_graph_whole():
    def model(x):
        return training.Native.apply(x + 1) * 2

    from paddle.jit.sot.opcode_translator.executor.executor_cache import OpcodeExecutorCache

    before = OpcodeExecutorCache().translate_count
    assert_allclose(paddle.jit.to_static(model)(trainable()).numpy(), 2 * np.exp(VALUES + 1), 1e-5)
    assert PADDLE2 or OpcodeExecutorCache().translate_count == before + 1


def test_a_failed_check_in_a_graph_raises():
    def model(x):
        ext.check_positive(x)
        return x + 1

    assert whole(model)(paddle.ones([1])).tolist() == [2]
    assert "must be positive" in error_of(whole(model), -paddle.ones([1]))


def test_a_side_effect_is_kept_or_refused():
    def gains(x):
        ext.set_gain(2)
        first = ext.from_table(x)
        ext.set_gain(1)
        return first + ext.from_table(x)

    def tickets(x):
        return ext.ticket(x) - ext.ticket(x)

    x = paddle.ones([1])
    for model, value in ((gains, 9), (tickets, -1)):
        assert paddle.jit.to_static(model)(x).tolist() == [value]
        assert "side effect" in error_of(whole(model), x)


def test_filling_a_cache_is_no_side_effect():
    def model(x):
        return ext.from_table(x)

    assert whole(model)(paddle.ones([1])).tolist() == [3]


def test_equal_calls_draw_their_own_numbers():
    def model(x):
        return training.Noisy.apply(x) - 2 * training.Noisy.apply(x)

    x = trainable(np.zeros(64, "float32"))
    y = whole(model)(x)
    y.sum().backward()
    assert (y > 0).any() and x.grad.tolist() == [-1] * 64


def test_writes_to_buffers_and_inputs_last():
    for wrap in (whole, paddle.jit.to_static):
        model = wrap(training.Tally())
        assert [float(model(paddle.ones([2]))[0]) for _ in range(3)] == [110, 220, 330]

    def model(total, x):
        ext.accumulate(total, x)
        return total * 10

    total = paddle.ones([2])
    assert whole(model)(total, paddle.ones([2])).tolist() == [20, 20] and total.tolist() == [2, 2]


def test_a_graph_resizes_only_its_own_tensors():
    def model(x, out):
        ext.fill_twice(x, out)
        return out

    assert whole(training.filled)(paddle.ones([2])).tolist() == [3] * 4
    assert "cannot resize" in error_of(whole(model), *[paddle.ones([2]) for _ in "xo"])


def test_custom_fwd_casts():
    def native(x):
        return training.Native.apply(x)

    def layered(x):
        return training.Layered.apply(x)

    for model in (native, layered):
        runs = [model, paddle.jit.to_static(model), whole(model)]
        for run in runs[: 2 if PADDLE2 and model is layered else 3]:  # 2.6 cannot cast in PyLayers
            for level, dtype in (("O1", "float16"), ("O2", "bfloat16")):
                x = trainable()
                narrow = x.astype(dtype)
                with auto_cast(level, dtype):
                    y = run(narrow)
                assert y.dtype == paddle.float32
                (y.sum() * 128).backward()  # as a GradScaler does
                assert_allclose(x.grad.numpy() / 128, np.exp(VALUES), 1e-2)
        assert "float" in error_of(model, narrow).lower()  # it casts only under auto_cast


def test_custom_bwd_restores_the_precision():
    training.SEEN.clear()
    with auto_cast("O1", "float16"):
        y = training.Watching.apply(trainable())
    y.sum().backward()
    training.Watching.apply(trainable()).sum().backward()
    assert training.SEEN == [True, True, False, False]


def test_wrappers_cast_as_torch_does():
    x, w = trainable().astype("float16"), trainable().astype("float64")
    with auto_cast("O1", "float16"):
        dtypes = [y.dtype for y in training.mixed(x, w)]
    assert dtypes == [paddle.float32, paddle.float16, paddle.float64]


def test_the_default_predictor_after_a_convolution():
    class Net(paddle.nn.Layer):
        def __init__(self, conv):
            super().__init__()
            self.conv = conv

        def forward(self, x):
            return ext.numbered(self.conv(x))

    for conv, shape in (
        (paddle.nn.Conv1D(3, 16, 3), [2, 3, 8]),
        (paddle.nn.Conv2D(3, 16, 3), [2, 3, 8, 7]),
        (paddle.nn.Conv2D(3, 16, 3, data_format="NHWC", bias_attr=False), [2, 8, 7, 3]),
        (paddle.nn.Conv3D(3, 16, 3), [2, 3, 5, 4, 6]),
    ):
        net, x = Net(conv), paddle.rand(shape)
        assert_allclose(exported(net, x), net(x).numpy(), 1e-5, 1e-3)


def test_memory_stays_flat():
    def kept(x):
        return training.Kept.apply(x, x)

    x = trainable(np.zeros(1024, "float32"))
    for grow in (*FORMS, kept, training.InPlace.apply):
        sizes = []
        for steps in (10, 1000):
            for step in range(steps):
                y = grow(x + 1)
                if step % 2:
                    y.sum().backward()
            sizes.append(allocated())
        assert 0 < sizes[1] <= sizes[0], grow


def test_saved_results_have_a_second_derivative():
    x, w = trainable(), trainable(-VALUES)
    total = training.Layered.apply(x * 2).sum() + training.Kept.apply(w, x).sum()
    first = paddle.grad([total], [x, w], create_graph=True)
    second = paddle.grad([first[0].sum() + first[1].sum()], [x, w])
    assert_allclose([g.numpy() for g in second], [4 * np.exp(2 * VALUES), np.exp(-VALUES)], 1e-5)


def test_no_grad_and_accumulation():
    for grow in FORMS:
        x = trainable()
        with paddle.no_grad():
            assert grow(x).stop_gradient
        for _ in range(3):
            grow(x).sum().backward()
        assert_allclose(x.grad.numpy(), 3 * np.exp(VALUES), 1e-5)


def test_what_is_no_tensor_is_named():
    for recording in (True, False):
        for value in (None, 1.5, VALUES, [trainable()]):
            try:
                with paddle.set_grad_enabled(recording):
                    training.Native.apply(value)
            except TypeError as error:
                assert str(error) == f"x must be a tensor, not {type(value).__name__}", error
            else:
                raise AssertionError(f"{value} was accepted")


def test_recompute():
    from paddle.distributed.fleet.utils import recompute

    for grow in FORMS:
        for reentrant in (True, False):
            x = trainable()
            options = {"use_reentrant": reentrant, "preserve_rng_state": False}
            recompute(lambda x, grow=grow: grow(x * 2) * 3, x, **options).sum().backward()
            assert_allclose(x.grad.numpy(), 6 * np.exp(2 * VALUES), 1e-5)


def test_empty_batches():
    nothing = np.zeros((0, 3), "float32")
    for grow in FORMS:
        x = trainable(nothing)
        y = grow(x + 1)
        y.backward(paddle.to_tensor(nothing))
        assert y.shape == [0, 3] and (x.grad is None or x.grad.shape == [0, 3])


def test_only_what_backward_reads_must_stay():
    for grow in FORMS:
        x = trainable()
        h = x * 2
        y = grow(h)
        h.add_(paddle.ones([2]))
        y.sum().backward()
        assert_allclose(x.grad.numpy(), 2 * np.exp(2 * VALUES), 1e-5)

        y = grow(trainable())
        y.scale_(2)
        assert error_of(y.sum().backward) != "no error"

    x = trainable()
    first, _ = training.Pair.apply(x)
    first.scale_(3).sum().backward()
    assert x.grad.tolist() == [3, 3]


def test_memory_that_backward_does_not_read_is_freed():
    def held(compute):
        before = paddle.base.core.host_memory_stat_current_value("Allocated", 0)
        y = compute(x * 2)
        return (paddle.base.core.host_memory_stat_current_value("Allocated", 0) - before) / 4, y

    x = trainable(np.zeros(1 << 16, "float32"))
    assert round(held(training.Native.apply)[0] / x.size) == 1
    with paddle.no_grad():
        assert held(training.Native.apply)[1].stop_gradient


def test_saved_tensors_can_be_offloaded():
    x = trainable()
    with paddle.autograd.saved_tensors_hooks(lambda t: t.numpy(), paddle.to_tensor):
        y = training.Native.apply(x * 2)
    y.sum().backward()
    assert_allclose(x.grad.numpy(), 2 * np.exp(2 * VALUES), 1e-5)


for name, situation in list(globals().items()):
    if name.startswith("test_") and name[5:] in (sys.argv[2:] or [name[5:]]):
        try:
            situation()
            problem = ""
        except Exception:
            problem = traceback.format_exc()
        print("\n" + json.dumps([name[5:], problem]), flush=True)
