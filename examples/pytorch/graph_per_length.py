"""A decode loop that captures a CUDA graph for each length. --fixed pads to one of four lengths.

gpuscope record -- python graph_per_length.py [--fixed]
"""

import sys

import torch

import gpuscope

TOKENS = 512
PAD_TO = 128
WIDTH = 256


class Decoder:
    def __init__(self) -> None:
        self.keys = torch.zeros(TOKENS, WIDTH, device="cuda")
        self.hidden = torch.zeros(1, WIDTH, device="cuda")
        self.graphs: dict[int, torch.cuda.CUDAGraph] = {}
        self.pool = torch.cuda.graph_pool_handle()

    def attend(self, length: int) -> None:
        keys = self.keys[:length]
        self.hidden.copy_((self.hidden @ keys.T).softmax(-1) @ keys)

    def step(self, length: int) -> None:
        if length not in self.graphs:
            self.graphs[length] = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graphs[length], self.pool):  # the fault
                self.attend(length)
        self.graphs[length].replay()


def main() -> None:
    decoder = Decoder()
    decoder.attend(TOKENS)  # the libraries set themselves up outside any capture
    for token in range(TOKENS):
        with gpuscope.scope("token"):
            decoder.step((token // PAD_TO + 1) * PAD_TO if "--fixed" in sys.argv else token + 1)
            decoder.hidden[0, 0].item()


if __name__ == "__main__":
    main()
