"""TensorRT's real parser and builder, which TensorRT-RTX provides without a GPU."""

import shutil

import onnx
import pytest

from speechdx import DeviceError, limits
from speechdx.bundle.defaults import get_starter_directory
from speechdx.bundle.format import open_bundle, write_manifest
from speechdx.model_store.catalog import CATALOG
from speechdx.model_store.convert.onnx_graph import Graph
from speechdx.nlp.encoder import SubwordVocabulary
from speechdx.runtime import tensorrt_engines
from speechdx.runtime.gpu_session import check_probe
from speechdx_export.tensorrt import add_engines
from support import DATA, TASKS_WITH_MODELS, run_command
from tensorrt_support import assert_engine_builds, needs_tensorrt

pytestmark = [pytest.mark.slow, needs_tensorrt]


def assert_has_engines(bundle):
    graphs = sorted(bundle.directory.rglob("*.onnx"))
    assert sorted(bundle.directory.rglob("*.engine")) == [g.with_suffix(".engine") for g in graphs]
    for graph in graphs:
        # An engine embeds its graph's weights.
        weight_bytes = sum(map(len, (t.raw_data for t in onnx.load(graph).graph.initializer)))
        assert graph.with_suffix(".engine").stat().st_size > weight_bytes / 2


@pytest.mark.parametrize("task", TASKS_WITH_MODELS)
def test_a_starter_gets_engines(task, tmp_path):
    process = run_command(
        "export", get_starter_directory(task), "--tensorrt", "-o", tmp_path / "out"
    )
    assert process.returncode == 0, process.stderr
    bundle = open_bundle(tmp_path / "out")
    assert_has_engines(bundle)
    assert bundle.manifest == open_bundle(get_starter_directory(task)).manifest
    assert not list(get_starter_directory(task).rglob("*.engine"))


@pytest.mark.parametrize("name", [n for n in CATALOG if CATALOG[n].converter == ".text_encoder"])
def test_each_text_encoder_gets_an_engine(runtime, name, tmp_path):
    encoder, engine = SubwordVocabulary(runtime, name), tmp_path / "encoder.engine"
    tensorrt_engines.build_engine(encoder.graph_path, encoder.input_shapes, engine)
    assert engine.stat().st_size > 300e6
    engine.unlink()


def test_the_released_sample_gets_an_engine(runtime, tmp_path):
    directory = shutil.copytree(DATA / "formats" / "bundle-1", tmp_path / "bundle")
    assert_has_engines(add_engines(runtime, open_bundle(directory)))


def test_a_bundle_whose_slices_have_no_axes_is_repaired(runtime, tmp_path):
    directory = shutil.copytree(get_starter_directory("cinderella"), tmp_path / "bundle")
    manifest = open_bundle(directory).manifest
    for name in manifest.graphs:
        model = onnx.load(directory / name, load_external_data=False)
        for node in model.graph.node:
            if node.op_type == "Slice":
                del node.input[3:]
        onnx.save(model, directory / name)
    write_manifest(directory, manifest)
    with pytest.raises(AssertionError):
        for name, shapes in manifest.graphs.items():
            assert_engine_builds(directory / name, shapes)

    bundle = add_engines(runtime, open_bundle(directory))
    assert_has_engines(bundle)
    for name in manifest.graphs:
        check_probe(bundle.load_graph(runtime, name), directory / name)


def test_a_graph_that_tensorrt_rejects_is_named_and_leaves_no_file(tmp_path, capfd):
    graph = Graph()
    graph.add_output("y", graph.add_op("Unique", graph.add_input("x", ["n"])), ["m"])
    graph.save(tmp_path / "odd.onnx")
    with pytest.raises(DeviceError, match=r"cannot parse odd\.onnx.*Unique"):
        tensorrt_engines.build_engine(
            tmp_path / "odd.onnx", {"x": ((1,), (2,), (3,))}, tmp_path / "x"
        )
    assert [file.name for file in tmp_path.iterdir()] == ["odd.onnx"]
    assert capfd.readouterr().out == ""


def test_a_builder_that_cannot_start_gives_a_device_error(tmp_path, monkeypatch):
    monkeypatch.setattr(tensorrt_engines.import_tensorrt(), "Builder", None)
    with pytest.raises(DeviceError, match=r"odd\.onnx on tensorrt"):
        tensorrt_engines.build_engine(tmp_path / "odd.onnx", {}, tmp_path / "x")


def test_the_gat_shape_profile_covers_the_word_limit():
    for shapes in open_bundle(get_starter_directory("cookie-theft")).manifest.graphs.values():
        assert all(
            1 in min_shape and limits.MAX_WORDS in max_shape
            for min_shape, _, max_shape in shapes.values()
        )
