"""Runs a converted model on several token sequences at once, each in a slot that remembers its past.

ONNX Runtime multiplies rows in pairs, and rounds an odd one differently. So every run has an even number of
tokens, and a reply does not depend on which others are written beside it or were written before it.
"""

import mmap
import os
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray

from pytest_llmgen._llm.embedded.architecture import Architecture

_DEVICES = ("CUDAExecutionProvider", "CPUExecutionProvider")
# Bounds the memory that attention takes while a prompt is read.
_PROMPT_CHUNK = 256


class Network:
    def __init__(self, folder: Path, slots: int) -> None:
        shape = Architecture.read(folder / "config.json")
        self.window = shape.window
        slots += slots % 2
        self._embeddings = np.load(folder / "embeddings.npy", mmap_mode="r")
        options = onnxruntime.SessionOptions()
        if hasattr(os, "sched_getaffinity"):
            # The default counts the host's cores, even in a container that has few of them.
            options.intra_op_num_threads = len(os.sched_getaffinity(0))
        # Trials need the cores that the model leaves idle.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        onnxruntime.disable_telemetry_events()
        devices = [device for device in _DEVICES if device in onnxruntime.get_available_providers()]
        self._session = onnxruntime.InferenceSession(folder / "model.onnx", options, providers=devices)
        dimensions = (2 * shape.layers, slots, shape.kv_heads, shape.window, shape.head_size)
        # Mapped, so that only the pages in use take memory.
        pages = mmap.mmap(-1, 4 * int(np.prod(dimensions)), access=mmap.ACCESS_COPY)
        self._caches = np.frombuffer(pages, np.float32).reshape(dimensions)
        self._tokens: list[list[int]] = [[] for _ in range(slots)]

    def read(self, slot: int, prompt: list[int]) -> NDArray[np.float32]:
        """The logits after the prompt. A beginning that any slot has read is not read again."""
        shared = [_shared_length(tokens, prompt[:-2]) for tokens in self._tokens]
        known = max(shared)
        self.copy(shared.index(known), slot, known)
        if not known:
            self._run(slot, [prompt[:2]])
            known = min(2, len(prompt) - 1)
        known -= (len(prompt) - known) % 2
        self.copy(slot, slot, known)
        for start in range(known, len(prompt), _PROMPT_CHUNK):
            logits = self._run(slot, [prompt[start : start + _PROMPT_CHUNK]])
        return np.asarray(logits[0])

    def advance(self, tokens: list[int]) -> NDArray[np.float32]:
        """Add one token to each of the first slots. That costs little more than adding one."""
        rows = [[token] for token in tokens]
        if len(rows) % 2:
            self._tokens[len(rows)] = []
            rows.append(rows[0])
        return self._run(0, rows)[: len(tokens)]

    def copy(self, source: int, slot: int, length: int | None = None) -> None:
        self._tokens[slot] = self._tokens[source][:length]
        if source != slot:
            length = len(self._tokens[slot])
            for cache in self._caches:
                cache[slot, :, :length] = cache[source, :, :length]

    def _run(self, first: int, rows: list[list[int]]) -> NDArray[np.float32]:
        slots = slice(first, first + len(rows))
        for tokens, row in zip(self._tokens[slots], rows, strict=True):
            tokens += row
        lengths = np.array([len(tokens) for tokens in self._tokens[slots]], np.int32)
        inputs = {
            "embedded": self._embeddings[np.array(rows)].astype(np.float32),
            "last": lengths - 1,
            "total": lengths.max(keepdims=True),
        }
        binding = self._session.io_binding()
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        binding.bind_output("logits")
        for number, cache in enumerate(self._caches[:, slots]):
            # One buffer for both, so that the cache grows in place.
            place = ("cpu", 0, np.float32, cache.shape, cache.ctypes.data)
            binding.bind_input(f"past{number}", *place)
            binding.bind_output(f"present{number}", *place)
        self._session.run_with_iobinding(binding)
        return np.array(binding.get_outputs()[0].numpy()[:, 0])


def _shared_length(first: list[int], second: list[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(first), len(second)))
