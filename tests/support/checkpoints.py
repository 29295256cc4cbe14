"""Writes tiny checkpoints with random weights, and their logits by transformers: checkpoints.py FOLDER.

It is run as a script, so that PyTorch stays out of the tests' process.
"""

import sys
from pathlib import Path

SHAPE = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 8192,
    # With the usual small weights attention is flat, and a wrong position would not show.
    "initializer_range": 0.15,
}
LLAMA_3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
KINDS = {
    "llama": {"model_type": "llama", "tie_word_embeddings": True},
    "llama-3": {"model_type": "llama", "rope_scaling": LLAMA_3},
    "llama-stretched": {"model_type": "llama", "rope_scaling": {"rope_type": "linear", "factor": 4.0}},
    "mistral": {"model_type": "mistral", "num_key_value_heads": 4},
    "qwen2": {"model_type": "qwen2", "rope_theta": 1e6},
    "qwen3": {"model_type": "qwen3", "head_dim": 32},
    "smollm3": {"model_type": "smollm3", "no_rope_layer_interval": 2, "pad_token_id": None},
}
TEMPLATE = (
    "{% for message in messages %}{{ message.role }}: {% generation %}{{ message.content }}\n"
    "{% endgeneration %}{% endfor %}assistant: "
)


def write(root):
    import numpy as np
    import torch
    from tokenizers import ByteLevelBPETokenizer
    from transformers import AutoConfig, AutoModelForCausalLM

    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(['assert shout("word") == "WORD"'] * 2, show_progress=False)
    size = tokenizer.get_vocab_size()
    for kind, options in KINDS.items():
        torch.manual_seed(0)
        config = AutoConfig.for_model(
            **SHAPE | options, vocab_size=size, bos_token_id=None, eos_token_id=None
        )
        model = AutoModelForCausalLM.from_config(config).requires_grad_(False)
        for weights in model.parameters():
            if weights.ndim == 1:  # biases start as zeros and norms as ones, which would hide a lost one
                weights += 0.3 * torch.randn_like(weights)
        model.to(torch.bfloat16).save_pretrained(root / kind)
        tokenizer.save(str(root / kind / "tokenizer.json"))
        (root / kind / "chat_template.jinja").write_text(TEMPLATE)
        tokens = torch.randint(size, (1, 305))
        reference = AutoModelForCausalLM.from_pretrained(root / kind, dtype=torch.float32)
        np.savez(root / kind / "expected.npz", tokens=tokens[0], logits=reference(tokens).logits[0].detach())


if __name__ == "__main__":
    write(Path(sys.argv[1]))
