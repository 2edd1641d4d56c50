"""python in_torch.py FOLDER: trains with the original, and saves its losses and last prediction."""

import sys
from pathlib import Path

import numpy as np
import task
import torch
from bev_pool import bev_pool_v2


class Net(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        for name, channels in task.LAYERS.items():
            setattr(self, name, torch.nn.Conv2d(*channels, 3, padding=1, bias=False))

    def forward(self, images: torch.Tensor, geometry: list[torch.Tensor]) -> torch.Tensor:
        views = (task.BATCH, task.CAMERAS, -1, task.HEIGHT, task.WIDTH)
        depth = self.depth(images).softmax(1).reshape(views)
        feat = self.feat(images).reshape(views).permute(0, 1, 3, 4, 2)
        grid = bev_pool_v2(depth, feat, *geometry[:3], task.GRID, *geometry[3:])
        return self.head(grid.squeeze(2))


torch.backends.cudnn.allow_tf32 = False
net = Net().cuda()
net.load_state_dict({name: torch.tensor(value) for name, value in task.WEIGHTS.items()})
images, target, *geometry = (
    torch.tensor(array).cuda() for array in (task.IMAGES, task.TARGET, *task.GEOMETRY)
)
optimizer = torch.optim.SGD(net.parameters(), task.RATE, task.MOMENTUM)
losses = []
for _ in range(task.STEPS):
    loss = torch.nn.functional.mse_loss(net(images, geometry), target)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.item())

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
np.savez(folder / "torch", losses=losses, prediction=net(images, geometry).detach().cpu().numpy())
print(f"torch: the loss fell from {losses[0]:.4f} to {losses[-1]:.4f}")
