"""RoBERTa in torch, with its weights read from the same ONNX file that screening runs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx.numpy_helper import to_array
from torch import Tensor, nn
from transformers import RobertaConfig, RobertaModel

from speechdx.model_store.convert.onnx_graph import Array

# RoBERTa numbers its positions from the padding token's ID plus 1.
_FIRST_POSITION = 2
_LAYER_MODULES = (
    "attention.self.query",
    "attention.self.key",
    "attention.self.value",
    "attention.output.dense",
    "attention.output.LayerNorm",
    "intermediate.dense",
    "output.dense",
    "output.LayerNorm",
)


class Roberta(nn.Module):
    """RoBERTa on input embeddings. The embedding table is kept outside it, and is never trained."""

    def __init__(self, directory: Path, *, trainable: bool) -> None:
        super().__init__()
        tensors, self.config = _read_encoder(onnx.load(directory / "encoder.onnx").graph)
        with torch.device("meta"):
            self.model = RobertaModel(RobertaConfig(**self.config), add_pooling_layer=False)
        weights = {name: torch.tensor(array).contiguous() for name, array in tensors.items()}
        self.model.load_state_dict(weights, assign=True)
        # These two buffers are not in the state dict, so they are still on the meta device.
        positions = torch.arange(self.config["max_position_embeddings"])[None]
        self.model.embeddings.position_ids = positions
        self.model.embeddings.token_type_ids = torch.zeros_like(positions)
        self.requires_grad_(trainable).eval()

    def forward(self, embeddings: Tensor, mask: Tensor, bfloat16: bool) -> Tensor:
        with torch.autocast(embeddings.device.type, torch.bfloat16, bfloat16):
            states: Tensor = self.model(inputs_embeds=embeddings, attention_mask=mask)[0]
        return states.float()

    def export_weights(self, embedding_table: Array) -> dict[str, Array]:
        """Return the weights in the format that `write_encoder` takes."""
        weights = {name: value.cpu().numpy() for name, value in self.model.state_dict().items()}
        return weights | {"embeddings.word_embeddings.weight": embedding_table}


def _read_encoder(graph: onnx.GraphProto) -> tuple[dict[str, Array], dict[str, Any]]:
    """Recover the state dict and the config from a graph that `write_encoder` made.

    This relies on the graph using each layer's weights in the order of `_LAYER_MODULES`.
    """
    constants = {tensor.name: to_array(tensor) for tensor in graph.initializer}
    first_node_by_op = {node.op_type: node for node in reversed(graph.node)}
    positions = constants[first_node_by_op["Slice"].input[0]]
    width, head_count = positions.shape[1], int(constants[first_node_by_op["Reshape"].input[1]][1])
    pairs = list(_iter_weights_and_biases(graph, constants))
    layer_count = len(pairs) // len(_LAYER_MODULES)
    names = [
        f"encoder.layer.{layer}.{module}"
        for layer in range(layer_count)
        for module in _LAYER_MODULES
    ]
    tensors = {
        "embeddings.word_embeddings.weight": np.zeros((_FIRST_POSITION, width), np.float32),
        "embeddings.token_type_embeddings.weight": np.zeros((1, width), np.float32),
        "embeddings.position_embeddings.weight": np.pad(positions, ((_FIRST_POSITION, 0), (0, 0))),
    }
    for name, (weight, bias) in zip(["embeddings.LayerNorm", *names], pairs, strict=True):
        # `write_encoder` folds attention's 1 / sqrt(head size) into the query weights.
        scale = (width // head_count) ** 0.5 if name.endswith("query") else 1.0
        tensors |= {f"{name}.weight": weight * scale, f"{name}.bias": bias * scale}
    return tensors, {
        "model_type": "roberta",
        "hidden_size": width,
        "num_attention_heads": head_count,
        "num_hidden_layers": layer_count,
        "intermediate_size": len(tensors["encoder.layer.0.intermediate.dense.bias"]),
        "layer_norm_eps": onnx.helper.get_node_attr_value(
            first_node_by_op["LayerNormalization"], "epsilon"
        ),
        "max_position_embeddings": _FIRST_POSITION + len(positions),
        "pad_token_id": _FIRST_POSITION - 1,
        "vocab_size": _FIRST_POSITION,
        "type_vocab_size": 1,
        "bos_token_id": None,
        "eos_token_id": None,
    }


def _iter_weights_and_biases(
    graph: onnx.GraphProto, constants: dict[str, Array]
) -> Iterator[tuple[Array, Array]]:
    for index, node in enumerate(graph.node):
        if node.op_type == "LayerNormalization":
            yield constants[node.input[1]], constants[node.input[2]]
        elif node.op_type == "MatMul" and node.input[1] in constants:
            yield constants[node.input[1]].T, constants[graph.node[index + 1].input[1]]
