"""training.py WORKERS: a loop whose slow DataLoader fetches each batch outside the step's scope."""

import sys
import time

import torch

import gpuscope


def collate(_: object) -> torch.Tensor:
    time.sleep(0.05)  # loads
    return torch.zeros(8, 4096)


model = torch.nn.Linear(4096, 16384, device="cuda")
for batch in torch.utils.data.DataLoader(
    range(20), collate_fn=collate, num_workers=int(sys.argv[1])
):
    with gpuscope.scope("step"):
        loss = model(batch.cuda()).sum()
        loss.register_hook(lambda _: time.sleep(0.01))  # long enough to be sampled
        loss.backward()  # goes back
