"""Greedy decoding with a language model from Hugging Face. Nothing here knows about gpuscope.

gpuscope record -- python decode.py [--graph]

It needs PyTorch, and Transformers 5.27 or later.
"""

import argparse
from collections.abc import Callable

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel, StaticCache

MODEL = "distilbert/distilgpt2"
PROMPT = "A profiler is a tool that"


def capture(step: Callable[[], None]) -> Callable[[], None]:
    """Records one step as a CUDA graph, without running it."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    replay: Callable[[], None] = graph.replay
    return replay


def decode(model: PreTrainedModel, prompt: list[int], count: int, *, graph: bool) -> list[int]:
    """Returns the next `count` tokens."""
    # A graph replays fixed addresses, so the cache and the latest token are updated in place.
    cache = StaticCache(config=model.config, max_cache_len=len(prompt) + count)
    token = torch.tensor([prompt[-1:]], device=model.device)

    def predict(inputs: torch.Tensor) -> None:
        with torch.no_grad():
            logits = model(inputs, cache=cache).logits
        torch.argmax(logits[:, -1], dim=-1, keepdim=True, out=token)

    def eager_step() -> None:
        predict(token)

    with torch.cuda.nvtx.range("prefill"):
        predict(torch.tensor([prompt], device=model.device))
        tokens = [int(token)]

    step: Callable[[], None] = eager_step
    while len(tokens) < count:
        # One eager step comes first, so that the libraries have made their plans for its shapes.
        if graph and len(tokens) == 2:
            with torch.cuda.nvtx.range("capture"):
                step = capture(eager_step)
        with torch.cuda.nvtx.range("token"):
            step()
            tokens.append(int(token))
    return tokens


def main() -> None:
    parser = argparse.ArgumentParser(description="Greedy decoding with a language model.")
    parser.add_argument("--model", default=MODEL, help="a name on Hugging Face, or a folder")
    parser.add_argument("--prompt", default=PROMPT)
    parser.add_argument("--tokens", type=int, default=100, help="how many to generate")
    parser.add_argument("--graph", action="store_true", help="replay each step as a CUDA graph")
    options = parser.parse_args()
    if options.tokens < 1 or not options.prompt:
        parser.error("there must be a prompt, and at least one token to generate")
    if not torch.cuda.is_available():
        raise SystemExit("decode.py: PyTorch finds no CUDA device")

    tokenizer = AutoTokenizer.from_pretrained(options.model)
    model = AutoModelForCausalLM.from_pretrained(options.model).to("cuda")
    prompt = tokenizer.encode(options.prompt)
    longest = model.config.max_position_embeddings
    if len(prompt) + options.tokens > longest:
        parser.error(f"the prompt and the new tokens must fit in the model's {longest} positions")
    print(tokenizer.decode(prompt + decode(model, prompt, options.tokens, graph=options.graph)))


if __name__ == "__main__":
    main()
