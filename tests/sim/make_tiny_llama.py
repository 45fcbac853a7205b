#!/usr/bin/env python3
"""Writes a tiny llama model with seeded random weights, for llama.cpp on the simulated GPU."""

import argparse
from pathlib import Path

import gguf
import numpy as np

LAYERS = 4
WIDTH = 256
FEED_FORWARD_WIDTH = 512
HEADS = 4
VOCABULARY_SIZE = 512
CONTEXT_TOKENS = 4096


def add_shape(writer: gguf.GGUFWriter) -> None:
    writer.add_name("tiny")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(CONTEXT_TOKENS)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(LAYERS)
    writer.add_feed_forward_length(FEED_FORWARD_WIDTH)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(HEADS)
    writer.add_rope_dimension_count(WIDTH // HEADS)
    writer.add_layer_norm_rms_eps(1e-5)


def add_vocabulary(writer: gguf.GGUFWriter) -> None:
    """Three special tokens, one for each byte so that any text can be read, and filler."""
    kind = gguf.TokenType
    tokens = [("<unk>", kind.UNKNOWN), ("<s>", kind.CONTROL), ("</s>", kind.CONTROL)]
    tokens += [(f"<0x{byte:02X}>", kind.BYTE) for byte in range(256)]
    tokens += [(f"\u2581w{i}", kind.NORMAL) for i in range(len(tokens), VOCABULARY_SIZE)]
    writer.add_tokenizer_model("llama")
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([token_kind for _, token_kind in tokens])
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_unk_token_id(0)
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)


def add_weights(writer: gguf.GGUFWriter) -> None:
    random = np.random.default_rng(seed=1)
    q8 = gguf.GGMLQuantizationType.Q8_0

    def add_matrix(name: str, rows: int, columns: int) -> None:
        weights = random.normal(scale=0.02, size=(rows, columns)).astype(np.float32)
        writer.add_tensor(f"{name}.weight", gguf.quantize(weights, q8), raw_dtype=q8)

    def add_norm(name: str) -> None:
        writer.add_tensor(f"{name}.weight", np.ones(WIDTH, dtype=np.float32))

    add_matrix("token_embd", VOCABULARY_SIZE, WIDTH)
    for layer in range(LAYERS):
        add_norm(f"blk.{layer}.attn_norm")
        for part in ("q", "k", "v", "output"):
            add_matrix(f"blk.{layer}.attn_{part}", WIDTH, WIDTH)
        add_norm(f"blk.{layer}.ffn_norm")
        add_matrix(f"blk.{layer}.ffn_gate", FEED_FORWARD_WIDTH, WIDTH)
        add_matrix(f"blk.{layer}.ffn_up", FEED_FORWARD_WIDTH, WIDTH)
        add_matrix(f"blk.{layer}.ffn_down", WIDTH, FEED_FORWARD_WIDTH)
    add_norm("output_norm")
    add_matrix("output", VOCABULARY_SIZE, WIDTH)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, metavar="OUT.gguf")
    writer = gguf.GGUFWriter(parser.parse_args().output, "llama")
    add_shape(writer)
    add_vocabulary(writer)
    add_weights(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
