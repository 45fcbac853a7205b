"""generate.py [--modules]: Hugging Face's generate, as its users call it."""

import contextlib
import sys

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import gpuscope

MODEL = "distilbert/distilgpt2"
TOKENS = 60


class EnoughTokens(Exception):
    """generate decides on the device when to stop, and the simulator's kernels compute nothing."""


def count_on_host(tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
    if tokens.shape[1] >= prompt["input_ids"].shape[1] + TOKENS - 1:
        raise EnoughTokens
    return scores


if "--modules" in sys.argv:
    gpuscope.trace_torch()
tokenizer = AutoTokenizer.from_pretrained(MODEL)
model = AutoModelForCausalLM.from_pretrained(MODEL).to("cuda")  # loads
prompt = tokenizer("A profiler is a tool that", return_tensors="pt").to("cuda")
with contextlib.suppress(EnoughTokens):
    model.generate(**prompt, max_new_tokens=2 * TOKENS, logits_processor=[count_on_host])  # runs
