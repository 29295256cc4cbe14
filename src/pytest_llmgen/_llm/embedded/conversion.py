"""Turns a checkpoint into an ONNX graph with 8-bit weights.

The usual exporters need PyTorch, whose default build for Linux brings gigabytes of CUDA.
"""

from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import ml_dtypes  # noqa: F401  Teaches NumPy the bfloat16 that checkpoints use.
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from pytest_llmgen._core.errors import ModelUnusable
from pytest_llmgen._llm.embedded.architecture import Architecture

_WEIGHTS_FILE = "weights.bin"
# ONNX Runtime maps weights into memory if they are aligned like this.
_ALIGNMENT = 65_536
# Weights and activations get a scale for each block. One scale a row would cost much accuracy.
_BLOCK_SIZES = (128, 64, 32, 16)
_INT8_ARITHMETIC = 4


def convert(checkpoint: Path, destination: Path, on_layer: Callable[[], object]) -> None:
    """The graph maps `embedded` tokens, `last` positions, the `total` length and caches to `logits`."""
    shape = Architecture.read(checkpoint / "config.json")
    weights = _Weights(checkpoint)
    np.save(destination / "embeddings.npy", weights["model.embed_tokens.weight"].astype(np.float16))
    with (destination / _WEIGHTS_FILE).open("wb") as file:
        graph = _Graph(shape, weights, file)
        hidden = "embedded"
        for number in range(shape.layers):
            hidden = graph.layer(number, hidden)
            on_layer()
        graph.head(hidden)
    onnx.save(graph.model(), destination / "model.onnx")


class _Weights:
    def __init__(self, checkpoint: Path) -> None:
        self._files: dict[str, Any] = {}
        for path in sorted(checkpoint.glob("model*.safetensors")):
            file: Any = safe_open(path, "numpy")
            self._files |= dict.fromkeys(file.keys(), file)
        if not self._files:
            raise ModelUnusable("the embedded runtime needs weights in model*.safetensors files")

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self._files[name].get_tensor(name), np.float32)


class _Graph:
    def __init__(self, shape: Architecture, weights: _Weights, file: IO[bytes]) -> None:
        self._shape = shape
        self._weights = weights
        self._file = file
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        angles = shape.rotation_angles()
        self._rotation = [self._stored(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)]

    def layer(self, number: int, hidden: str) -> str:
        name = f"model.layers.{number}"
        normed = self._norm(hidden, f"{name}.input_layernorm")
        hidden = self._op("Add", hidden, self._attention(number, normed, f"{name}.self_attn"))
        normed = self._norm(hidden, f"{name}.post_attention_layernorm")
        gate = self._linear(normed, f"{name}.mlp.gate_proj")
        gate = self._op("Mul", gate, self._op("Sigmoid", gate))
        inner = self._op("Mul", gate, self._linear(normed, f"{name}.mlp.up_proj"))
        return self._op("Add", hidden, self._linear(inner, f"{name}.mlp.down_proj"))

    def head(self, hidden: str) -> None:
        last = self._norm(self._op("Gather", hidden, self._integers(-1), axis=1), "model.norm")
        logits = self._linear(last, "lm_head" if "lm_head.weight" in self._weights else "model.embed_tokens")
        self._nodes.append(helper.make_node("Identity", [logits], ["logits"]))

    def model(self) -> onnx.ModelProto:
        shape, value = self._shape, helper.make_tensor_value_info
        inputs = [
            value("embedded", TensorProto.FLOAT, ["batch", "tokens", shape.width]),
            value("last", TensorProto.INT32, ["batch"]),
            value("total", TensorProto.INT32, [1]),
        ]
        outputs = [value("logits", TensorProto.FLOAT, None)]
        for number in range(2 * shape.layers):
            cache: list[str | int] = ["batch", shape.kv_heads, "window", shape.head_size]
            inputs.append(value(f"past{number}", TensorProto.FLOAT, cache))
            outputs.append(value(f"present{number}", TensorProto.FLOAT, cache))
        return helper.make_model(
            helper.make_graph(self._nodes, "decoder", inputs, outputs, self._constants),
            opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)],
            ir_version=10,
        )

    def _attention(self, number: int, normed: str, name: str) -> str:
        query, key, value = (self._linear(normed, f"{name}.{part}_proj") for part in "qkv")
        if f"{name}.q_norm.weight" in self._weights:
            query, key = self._head_norm(query, f"{name}.q_norm"), self._head_norm(key, f"{name}.k_norm")
        caches, attended = (2 * number, 2 * number + 1), f"attended{number}"
        node = helper.make_node(
            "GroupQueryAttention",
            [query, key, value, *(f"past{cache}" for cache in caches), "last", "total", *self._rotation],
            [attended, *(f"present{cache}" for cache in caches)],
            domain="com.microsoft",
            num_heads=self._shape.heads,
            kv_num_heads=self._shape.kv_heads,
            do_rotary=self._shape.rotates[number],
        )
        self._nodes.append(node)
        return self._linear(attended, f"{name}.o_proj")

    def _head_norm(self, value: str, name: str) -> str:
        by_head = self._op("Reshape", value, self._integers(0, 0, -1, self._shape.head_size))
        return self._op("Reshape", self._norm(by_head, name), self._integers(0, 0, -1))

    def _norm(self, value: str, name: str) -> str:
        scale = self._stored(self._weights[f"{name}.weight"])
        return self._op("SimplifiedLayerNormalization", value, scale, axis=-1, epsilon=self._shape.epsilon)

    def _linear(self, value: str, name: str) -> str:
        matrix = self._weights[f"{name}.weight"]
        rows, columns = matrix.shape
        size = next(size for size in _BLOCK_SIZES if columns % size == 0)
        blocks = matrix.reshape(rows, -1, size)
        scales = np.maximum(np.abs(blocks).max(axis=2), np.float32(1e-20)) / 127
        blocks /= scales[..., None]
        blocks += 128.5
        product = self._op(
            "MatMulNBits",
            value,
            self._stored(blocks.astype(np.uint8)),
            self._stored(scales),
            domain="com.microsoft",
            N=rows,
            K=columns,
            bits=8,
            block_size=size,
            accuracy_level=_INT8_ARITHMETIC,
        )
        if f"{name}.bias" in self._weights:
            return self._op("Add", product, self._stored(self._weights[f"{name}.bias"]))
        return product

    def _op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def _integers(self, *values: int) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.array(values, np.int64), name))
        return name

    def _stored(self, array: NDArray[Any]) -> str:
        """Written at once, so that the whole model is never in memory."""
        self._file.write(bytes(-self._file.tell() % _ALIGNMENT))
        tensor = TensorProto(
            name=f"constant{len(self._constants)}",
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=TensorProto.EXTERNAL,
        )
        for key, value in {
            "location": _WEIGHTS_FILE,
            "offset": self._file.tell(),
            "length": array.nbytes,
        }.items():
            tensor.external_data.add(key=key, value=str(value))
        self._file.write(array.tobytes())
        self._constants.append(tensor)
        return str(tensor.name)
