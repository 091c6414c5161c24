"""Packs Google's two pose models as the task file that MediaPipe's PoseLandmarker reads."""

import runpy
import zipfile
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

from speechdx.errors import MissingExtraError

TASK_FILE = "pose_landmarker.task"

_LANDMARK_MODEL = "pose_landmarks_detector.tflite"
_PRESENCE_OUTPUT, _SEGMENTATION_OUTPUT = 1, 2
# By source file: its name in the task file, and the mean and std that normalize its input pixels.
_MODELS = {
    "pose_detection.tflite": ("pose_detector.tflite", 127.5, 127.5),
    "pose_landmark_full.tflite": (_LANDMARK_MODEL, 0.0, 255.0),
}


def find_mediapipe_directory() -> Path:
    """Locate the package without importing it, which needs system libraries and writes a cache."""
    spec = find_spec("mediapipe")
    if spec is None or spec.origin is None:
        raise MissingExtraError.from_extra("video", "Following gestures")
    return Path(spec.origin).parent


def convert(source: Path, target: Path) -> None:
    tflite = _load_schema("schema_py_generated.py")
    metadata = _load_schema("metadata_schema_py_generated.py")
    with zipfile.ZipFile(target / TASK_FILE, "w") as task:
        for file, (name, mean, std) in _MODELS.items():
            model = tflite.ModelT.InitFromPackedBuf((source / file).read_bytes())
            if name == _LANDMARK_MODEL:
                _drop_segmentation(model.subgraphs[0])
            buffer, entry = tflite.BufferT(), tflite.MetadataT()
            buffer.data = _build_input_metadata(
                metadata, mean, std, len(model.subgraphs[0].outputs)
            )
            entry.name, entry.buffer = "TFLITE_METADATA", len(model.buffers)
            model.buffers.append(buffer)
            model.metadata = [*(model.metadata or []), entry]
            task.writestr(zipfile.ZipInfo(name), _serialize_table(model, b"TFL3"))


def _load_schema(file: str) -> SimpleNamespace:
    """Load one of MediaPipe's FlatBuffers modules without importing MediaPipe."""
    return SimpleNamespace(
        **runpy.run_path(str(find_mediapipe_directory() / "tasks" / "metadata" / file))
    )


def _drop_segmentation(graph: SimpleNamespace) -> None:
    """Remove the layers of the segmentation mask, which is slow to compute and never used.

    MediaPipe checks the number of outputs, so an existing intermediate tensor replaces the mask.
    """
    outputs = list(graph.outputs)
    presence_operator = next(
        operator for operator in graph.operators if outputs[_PRESENCE_OUTPUT] in operator.outputs
    )
    outputs[_SEGMENTATION_OUTPUT] = presence_operator.inputs[0]
    graph.outputs = outputs
    required_tensors = set(outputs)
    required_operators = []
    for operator in reversed(graph.operators):
        if required_tensors.intersection(operator.outputs):
            required_tensors.update(operator.inputs)
            required_operators.append(operator)
    graph.operators = required_operators[::-1]


def _build_input_metadata(
    schema: SimpleNamespace, mean: float, std: float, output_count: int
) -> bytes:
    """Build the TFLite metadata that tells MediaPipe how to normalize the input pixels."""
    scaling = schema.ProcessUnitT()
    scaling.optionsType = schema.ProcessUnitOptions.NormalizationOptions
    scaling.options = schema.NormalizationOptionsT()
    scaling.options.mean, scaling.options.std = [mean], [std]
    image = schema.TensorMetadataT()
    image.processUnits = [scaling]
    graph = schema.SubGraphMetadataT()
    graph.inputTensorMetadata = [image]
    graph.outputTensorMetadata = [schema.TensorMetadataT() for _ in range(output_count)]
    description = schema.ModelMetadataT()
    description.subgraphMetadata = [graph]
    return _serialize_table(description, b"M001")


def _serialize_table(table: SimpleNamespace, identifier: bytes) -> bytes:
    from flatbuffers import Builder  # type: ignore[import-untyped]

    builder = Builder()
    builder.Finish(table.Pack(builder), identifier)
    return bytes(builder.Output())
