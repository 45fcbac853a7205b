"""A denoising loop that uploads its step size in each step. --fixed keeps them all on the device.

gpuscope record -- python denoise.py [--fixed]
"""

import sys
import time

import torch

import gpuscope

STEPS = 30
WIDTH = 1024


def next_sigma(step: int) -> torch.Tensor:
    """The scheduler's arithmetic, on the CPU."""
    return torch.tensor([1 - step / STEPS])


def prepare_conditioning() -> None:
    """Stands for host work that could run while the GPU is busy with the previous step."""
    time.sleep(0.01)


def denoise(model: torch.nn.Module, latents: torch.Tensor, *, fixed: bool) -> torch.Tensor:
    sigmas = torch.cat([next_sigma(step) for step in range(STEPS)]).to("cuda")
    for step in range(STEPS):
        with gpuscope.scope("denoise", step=step):
            noise = model(latents)
            if fixed:
                sigma = sigmas[step]
            else:
                sigma = next_sigma(step).to("cuda")  # the fault
            prepare_conditioning()
            latents = latents - sigma * noise
    return latents.cpu()


def main() -> None:
    layers = [torch.nn.Linear(WIDTH, WIDTH, device="cuda") for _ in range(8)]
    latents = torch.zeros(4096, WIDTH, device="cuda")
    with torch.no_grad():
        denoise(torch.nn.Sequential(*layers), latents, fixed="--fixed" in sys.argv)


if __name__ == "__main__":
    main()
