"""The shape of a Llama-family model, from its config.json."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_llmgen._core.errors import ModelUnusable

_FAMILIES = ("llama", "mistral", "qwen2", "qwen3", "smollm3")
# Bounds memory: SmolLM2-1.7B keeps 0.4 MB a token.
_LONGEST_WINDOW = 4096


@dataclass(frozen=True)
class Architecture:
    layers: int
    width: int
    heads: int
    kv_heads: int
    head_size: int
    epsilon: float
    window: int
    rotary: dict[str, Any]
    rotates: list[int]
    """By layer, 1 or 0. Every fourth layer of SmolLM3 is told no positions."""

    @classmethod
    def read(cls, path: Path) -> "Architecture":
        config = json.loads(path.read_bytes())
        given = config.get("rope_parameters") or config.get("rope_scaling") or {}
        rotary = {
            "rope_type": given.get("type", "default"),
            "rope_theta": config.get("rope_theta", 1e4),
            **given,
        }
        if problem := _problem(config, rotary["rope_type"]):
            raise ModelUnusable(
                f"the embedded runtime cannot run a model that {problem}: serve it, and use --llmgen-api-base"
            )
        heads = config["num_attention_heads"]
        return cls(
            layers=config["num_hidden_layers"],
            width=config["hidden_size"],
            heads=heads,
            kv_heads=config.get("num_key_value_heads") or heads,
            head_size=config.get("head_dim") or config["hidden_size"] // heads,
            epsilon=config["rms_norm_eps"],
            window=min(
                _LONGEST_WINDOW,
                config["max_position_embeddings"],
                config.get("sliding_window") or _LONGEST_WINDOW,
            ),
            rotary=rotary,
            rotates=config.get("no_rope_layers") or [1] * config["num_hidden_layers"],
        )

    def rotation_angles(self) -> NDArray[np.float64]:
        """By position and pair of dimensions."""
        speeds = float(self.rotary["rope_theta"]) ** -(np.arange(0, self.head_size, 2) / self.head_size)
        if self.rotary["rope_type"] == "linear":
            speeds /= self.rotary["factor"]
        elif self.rotary["rope_type"] == "llama3":
            # Slow dimensions are stretched, fast ones are kept, and those between are blended.
            turns = speeds * self.rotary["original_max_position_embeddings"] / (2 * np.pi)
            low, high = self.rotary["low_freq_factor"], self.rotary["high_freq_factor"]
            kept = np.clip((turns - low) / (high - low), 0, 1)
            speeds *= kept + (1 - kept) / self.rotary["factor"]
        return np.outer(np.arange(self.window), speeds).astype(np.float64)


def _problem(config: dict[str, Any], scaling: str) -> str | None:
    if config.get("model_type") not in _FAMILIES:
        return f"is of type {config.get('model_type')!r}, not one of {', '.join(_FAMILIES)}"
    if "quantization_config" in config:
        return "is already quantized"
    if scaling not in ("default", "linear", "llama3"):
        return f"scales positions by {scaling!r}"
    return None
