"""A converted checkpoint computes what transformers does, but for the rounding to 8 bits."""

import shutil

import numpy as np
import pytest
from support.checkpoints import KINDS

conversion = pytest.importorskip("pytest_llmgen._llm.embedded.conversion")
network = pytest.importorskip("pytest_llmgen._llm.embedded.network")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("prompt_size", [3, 300, 301])
def test_logits_agree_with_transformers(random_checkpoints, tmp_path, kind, prompt_size):
    checkpoint = random_checkpoints / kind
    with np.load(checkpoint / "expected.npz") as stored:
        tokens, expected = stored["tokens"].tolist(), stored["logits"][prompt_size - 1 : prompt_size + 4]
    shutil.copy(checkpoint / "config.json", tmp_path)
    conversion.convert(checkpoint, tmp_path, lambda: None)
    converted = network.Network(tmp_path, slots=1)

    logits = [converted.read(0, tokens[:prompt_size])]
    logits += [converted.advance([token])[0] for token in tokens[prompt_size : prompt_size + 4]]

    assert np.linalg.norm(logits - expected) / np.linalg.norm(expected) < 0.08
