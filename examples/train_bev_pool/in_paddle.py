"""python in_paddle.py FOLDER: trains with the port, exports it, and holds both against torch."""

import sys
import zlib  # noqa: F401  Paddle 2.6 can crash unless this is loaded before it.
from pathlib import Path

import numpy as np
import paddle
import task
from bev_pool import bev_pool_v2

ON_GPU = paddle.get_device() != "cpu"
TOLERANCES = {None: 1e-4, "float16": 1e-2, "bfloat16": 5e-2}  # of each loss, as a share of it


class Net(paddle.nn.Layer):
    def __init__(self, narrow: str | None = None) -> None:
        super().__init__()
        self.narrow = narrow
        for name, channels in task.LAYERS.items():
            setattr(self, name, paddle.nn.Conv2D(*channels, 3, padding=1, bias_attr=False))
        self.set_state_dict(task.WEIGHTS)

    def forward(self, images: paddle.Tensor, geometry: list[paddle.Tensor]) -> paddle.Tensor:
        views = [task.BATCH, task.CAMERAS, -1, task.HEIGHT, task.WIDTH]
        depth = paddle.nn.functional.softmax(self.depth(images), 1).reshape(views)
        feat = self.feat(images).reshape(views).transpose([0, 1, 3, 4, 2])
        if self.narrow and not ON_GPU:  # auto_cast does nothing on a CPU, so round as it would
            depth, feat = depth.astype(self.narrow), feat.astype(self.narrow)
        grid = bev_pool_v2(depth, feat, *geometry[:3], task.GRID, *geometry[3:])
        return self.head(grid.squeeze(2))


def train(graph: bool, narrow: str | None = None, level: str = "O1") -> tuple[Net, list[float]]:
    net = Net(narrow)
    optimizer = paddle.optimizer.Momentum(task.RATE, task.MOMENTUM, net.parameters())
    if level == "O2" and ON_GPU:
        net, optimizer = paddle.amp.decorate(net, optimizer, level, narrow)
    scaler = paddle.amp.GradScaler(enable=narrow == "float16", init_loss_scaling=128)
    model, losses = paddle.jit.to_static(net) if graph else net, []
    for _ in range(task.STEPS):
        with paddle.amp.auto_cast(bool(narrow), level=level, dtype=narrow or "float16"):
            prediction = model(images, geometry)
        loss = paddle.nn.functional.mse_loss(prediction.astype("float32"), target)
        optimizer.clear_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        losses.append(float(loss))
    return net, losses


def predict(net: Net) -> np.ndarray:
    specs = [paddle.static.InputSpec([None], "int32") for _ in geometry]
    prefix = str(folder / "model")
    paddle.jit.save(net, prefix, [paddle.static.InputSpec(images.shape), specs])
    graph = prefix + (".pdmodel" if paddle.__version__.startswith("2.") else ".json")
    predictor = paddle.inference.create_predictor(
        paddle.inference.Config(graph, f"{prefix}.pdiparams")
    )
    for name, array in zip(predictor.get_input_names(), [task.IMAGES, *task.GEOMETRY], strict=True):
        predictor.get_input_handle(name).copy_from_cpu(array)
    predictor.run()
    return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()


def report(name: str, error: float, tolerance: float) -> bool:
    print(
        f"{name}: differs from torch by {error:.1e}, {'ok' if error <= tolerance else 'TOO MUCH'}"
    )
    return bool(error <= tolerance)


folder = Path(sys.argv[1])
expected = np.load(folder / "torch.npz")
images, target, *geometry = map(paddle.to_tensor, (task.IMAGES, task.TARGET, *task.GEOMETRY))
runs = {
    "eager": train(False),
    "to_static": train(True),
    "float16, O1": train(False, "float16"),
    "bfloat16, O2, to_static": train(True, "bfloat16", "O2"),
}
agreed = [
    report(name, np.abs(losses / expected["losses"] - 1).max(), TOLERANCES[net.narrow])
    for name, (net, losses) in runs.items()
]
error = np.abs(predict(runs["eager"][0]) - expected["prediction"]).max()
agreed.append(report("predictor", error, 1e-3))
sys.exit(not all(agreed))
