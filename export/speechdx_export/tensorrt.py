"""Builds a bundle's TensorRT engines. Needs no torch, and with TensorRT-RTX no GPU."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import onnx

from speechdx.bundle.ensemble import split_into_folds
from speechdx.bundle.format import Bundle, open_bundle, write_manifest
from speechdx.files import replace_atomically
from speechdx.nlp.encoder import SubwordVocabulary
from speechdx.runtime import gpu, tensorrt_engines
from speechdx.runtime.gpu_session import load_tensorrt_session, load_validated_engine
from speechdx.runtime.onnx_session import InputShapes
from speechdx.runtime.runtime import Runtime
from speechdx.types.progress import Progress, ProgressCallback, ignore_progress


def add_engines(
    runtime: Runtime, bundle: Bundle, progress: ProgressCallback = ignore_progress
) -> Bundle:
    """Build an engine next to each graph in the bundle. On failure, the bundle is unchanged.

    Args:
        runtime: Provides the model store.
        bundle: The bundle to change.
        progress: Called for each graph.
    """
    with replace_atomically(bundle.directory) as temp_directory:
        shutil.copytree(bundle.directory, temp_directory)
        temp_bundle = Bundle(temp_directory, bundle.manifest)
        for graph, shapes in _iter_graphs(runtime, temp_bundle, progress):
            if graph.is_relative_to(temp_directory):
                onnx.save(tensorrt_engines.load_graph_with_slice_axes(graph), graph)
                tensorrt_engines.build_engine(
                    graph, shapes, tensorrt_engines.get_bundled_engine_path(graph)
                )
                if not gpu.find_missing_requirement("tensorrt"):
                    load_validated_engine(graph, tensorrt_engines.get_bundled_engine_path(graph))
        write_manifest(temp_directory, bundle.manifest)
    return open_bundle(bundle.directory)


def prepare_local_engines(
    runtime: Runtime, bundle: Bundle, progress: ProgressCallback = ignore_progress
) -> None:
    """Verify an engine for each graph on this GPU. Build missing ones into the model store.

    Args:
        runtime: Provides the model store.
        bundle: The bundle whose graphs to prepare. It is not modified.
        progress: Called for each graph.
    """
    for graph, shapes in _iter_graphs(runtime, bundle, progress):
        load_tensorrt_session(graph, shapes, runtime.store.home, build=True)


def _iter_graphs(
    runtime: Runtime, bundle: Bundle, progress: ProgressCallback
) -> Iterator[tuple[Path, InputShapes]]:
    """Yield the path and input shapes of every graph that the bundle runs, text encoders too."""
    encoders = [SubwordVocabulary(runtime, fold.encoder) for fold in split_into_folds(bundle)]
    graphs = {bundle.directory / name: shapes for name, shapes in bundle.manifest.graphs.items()}
    graphs |= {encoder.graph_path: encoder.input_shapes for encoder in encoders}
    for index, item in enumerate(graphs.items()):
        progress(Progress("Building TensorRT engines", index, len(graphs)))
        yield item
