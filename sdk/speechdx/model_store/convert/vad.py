"""Splits Silero into convolutions and LSTM, so that both VAD passes share the convolutions."""

from pathlib import Path

import onnx
from onnx.utils import Extractor


def convert(source: Path, target: Path) -> None:
    model = onnx.load(source / "silero_vad_16k_sequence.onnx")
    lstm = next(node for node in model.graph.node if node.op_type == "LSTM")
    for node in model.graph.node:
        node.output[:] = ["features" if name == lstm.input[0] else name for name in node.output]
    lstm.input[0] = "features"
    shape = ("frames", 1, 128)
    del model.graph.value_info[:]
    model.graph.value_info.append(
        onnx.helper.make_tensor_value_info("features", onnx.TensorProto.FLOAT, shape)
    )
    extractor = Extractor(model)
    onnx.save(extractor.extract_model(["input"], ["features"]), target / "features.onnx")
    classifier = extractor.extract_model(["features", "h", "c"], ["speech_probs", "hn", "cn"])
    onnx.save(classifier, target / "verdicts.onnx")
