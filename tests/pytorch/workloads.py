"""What other PyTorch programs do. Each workload runs in an NVTX range of its name, on two devices.

The simulator's kernels write nothing, so only values that were copied are checked.
"""

import itertools
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import torch
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedModel

PROMPT = [[5, 6, 7, 8]]


def expect(found: object, expected: object) -> None:
    if found != expected:
        raise AssertionError(f"found {found}, not {expected}")


def tiny_model(family: str, dtype: str = "float32", attention: str = "sdpa") -> PreTrainedModel:
    config = AutoConfig.for_model(
        family,
        vocab_size=512,
        hidden_size=256,
        intermediate_size=512,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
    )
    with torch.device("cuda"):
        return AutoModelForCausalLM.from_config(config, dtype=dtype, attn_implementation=attention)


def decode(family: str, dtype: str, attention: str) -> None:
    model = tiny_model(family, dtype, attention).eval().requires_grad_(False)
    output = model(torch.tensor(PROMPT, device="cuda"))
    for _ in range(2):
        token = output.logits[:, -1].argmax(dim=-1, keepdim=True)
        output = model(token, cache=output.cache)
    expect(output.cache.get_seq_length(), len(PROMPT[0]) + 2)


class EnoughTokensError(Exception):
    """generate() computes on the device when to stop, so here it may never stop by itself."""


def stop_at_the_fourth(tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
    if tokens.shape[1] == len(PROMPT[0]) + 3:
        raise EnoughTokensError
    return scores


def generate() -> None:
    model = tiny_model("llama", "bfloat16").eval()
    prompt = torch.tensor(PROMPT, device="cuda")
    for sampling in ({}, {"do_sample": True, "top_k": 5, "top_p": 0.9}):
        with suppress(EnoughTokensError):
            model.generate(
                prompt, max_new_tokens=4, logits_processor=[stop_at_the_fourth], **sampling
            )


def train() -> None:
    model = tiny_model("qwen2")
    optimizer = torch.optim.AdamW(model.parameters())
    prompt = torch.tensor(PROMPT, device="cuda")
    with torch.autocast("cuda", dtype=torch.bfloat16):
        loss = model(prompt, labels=prompt).loss
    loss.backward()
    optimizer.step()


def convolve() -> None:
    layers = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8)).to("cuda")
    images = torch.ones(2, 3, 16, 16, device="cuda")
    layers(images).sum().backward()
    layers.eval()(images)


def compile_at_run_time() -> None:
    torch.special.erfcx(torch.empty(8, device="cuda"))


def streams() -> None:
    host = torch.arange(1000).pin_memory()
    expect(host.is_pinned(), True)
    side = torch.cuda.Stream(priority=-1)
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    with torch.cuda.stream(side):
        start.record()
        torch.cuda._sleep(3_000_000)  # Its kernel has "spin" in its name, and so lasts 3 ms.
        uploaded = host.to("cuda", non_blocking=True)
        end.record()
    torch.cuda.current_stream().wait_event(end)
    expect(uploaded.tolist(), host.tolist())
    expect(start.elapsed_time(end) >= 3, True)


def two_devices() -> None:
    expect(torch.cuda.can_device_access_peer(0, 1), True)
    moved = torch.arange(1000).to("cuda:0").to("cuda:1")
    expect(moved.tolist(), list(range(1000)))
    moved.add_(1)
    torch.cuda.synchronize(1)


def memory() -> None:
    torch.cuda.empty_cache()
    free_bytes, _ = torch.cuda.mem_get_info()
    block = torch.zeros(2**30, dtype=torch.uint8, device="cuda")
    expect(free_bytes - torch.cuda.mem_get_info()[0], 2**30)
    expect(torch.cuda.max_memory_allocated() >= 2**30, True)
    del block
    torch.cuda.empty_cache()
    expect(torch.cuda.mem_get_info()[0], free_bytes)
    try:
        torch.empty(2**40, device="cuda")
    except torch.OutOfMemoryError:
        return
    raise AssertionError("four terabytes fit")


WORKLOADS: dict[str, Callable[[], None]] = {
    "-".join(variant): partial(decode, *variant)
    for variant in itertools.product(
        ["llama", "qwen3"], ["float32", "float16", "bfloat16"], ["sdpa", "eager"]
    )
} | {
    work.__name__: work
    for work in (generate, train, convolve, compile_at_run_time, streams, two_devices, memory)
}

if __name__ == "__main__":
    torch.manual_seed(1)
    for name, workload in WORKLOADS.items():
        with torch.cuda.nvtx.range(name):
            workload()
        print(name)
    torch.cuda.synchronize()
