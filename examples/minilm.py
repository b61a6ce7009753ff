"""Encodes a sentence with all-MiniLM-L6-v2 from Hugging Face, on the simulated accelerator.

python -m examples.minilm ["a sentence"]
"""

from typing import Any

import click
import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from myhdl_accel import Accelerator, Design
from myhdl_accel.frontends.onnx.host import open_session
from myhdl_accel.runtime.report import NetworkResult

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
SENTENCE = "A systolic array passes its partial sums from one cell to the next."
MINIMUM_COSINE = 0.999


def tokenize_sentence(sentence: str) -> dict[str, Any]:
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    encoded = tokenizer.compile().encode(sentence, padding=None)
    return {
        "input_ids": np.array([encoded.ids]),
        "attention_mask": np.array([encoded.attention_mask]),
        "token_type_ids": np.array([encoded.type_ids]),
    }


def encode_sentence(sentence: str) -> tuple[NetworkResult, float]:
    """Returns the run, and the cosine between its hidden state and onnxruntime's."""
    model = hf_hub_download(REPOSITORY, "onnx/model_quantized.onnx")
    inputs = tokenize_sentence(sentence)

    result = Accelerator(Design(array=(16, 16))).run(model, inputs)

    actual = np.float64(result.outputs["last_hidden_state"]).ravel()
    expected = np.float64(open_session(model).run(None, inputs)[0]).ravel()
    return result, float(actual @ expected / np.linalg.norm(actual) / np.linalg.norm(expected))


@click.command()
@click.argument("sentence", default=SENTENCE)
def main(sentence: str) -> None:
    """Encode SENTENCE, and compare the hidden state with onnxruntime's."""
    result, cosine = encode_sentence(sentence)
    accelerated = sum(layer.on == "accelerator" for layer in result.layers)
    print(f"Cosine with onnxruntime's hidden state: {cosine:.6f}")
    print(f"{accelerated} products on the accelerator, in {result.programs} programs")
    print(f"{result.stats.cycles:,} cycles, utilisation {result.stats.utilization:.1%}")
    print(f"On the host: {result.host_macs:,} multiply-adds, {result.host_elements:,} elements")
    raise SystemExit(int(cosine < MINIMUM_COSINE))


if __name__ == "__main__":
    main()
