"""Loading and running engines, with fakes of the CUDA driver and of TensorRT's runtime."""

import gc
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from gpu_support import FakeCudaDriver, make_fake_runtime_class, write_fake_engine
from speechdx import DeviceError
from speechdx.bundle.defaults import get_starter_directory
from speechdx.bundle.format import open_bundle
from speechdx.model_store.probe import read_probe
from speechdx.model_store.store import ModelStore
from speechdx.runtime import cuda, gpu, tensorrt_engines
from speechdx.runtime.runtime import Runtime
from support import DATA, TASKS_WITH_MODELS
from tensorrt_support import needs_tensorrt

pytestmark = needs_tensorrt

GRAPH = "gated_gat.onnx"


@pytest.fixture
def machine(monkeypatch):
    tensorrt = tensorrt_engines.import_tensorrt()
    machine = SimpleNamespace(driver=FakeCudaDriver(), has_wrong_output=False, build_count=0)

    def build_fake_engine(*arguments):
        machine.build_count += 1
        write_fake_engine(*arguments)

    monkeypatch.setattr(cuda, "_import_driver", lambda: machine.driver)
    monkeypatch.setattr(cuda, "get_first_gpu", cuda.get_first_gpu.__wrapped__)
    monkeypatch.setattr(
        tensorrt, "Runtime", make_fake_runtime_class(tensorrt, machine.driver, machine)
    )
    monkeypatch.setattr(tensorrt_engines, "build_engine", build_fake_engine)
    yield machine
    gc.collect()
    assert machine.driver.memory == {}


@pytest.fixture
def bundle(tmp_path):
    return open_bundle(shutil.copytree(DATA / "formats" / "bundle-1", tmp_path / "bundle"))


def make_runtime(device, home):
    return Runtime(ModelStore(home), device=device)


@pytest.mark.parametrize("task", TASKS_WITH_MODELS)
def test_inputs_of_varying_size_give_the_cpu_outputs(machine, runtime, tmp_path, task):
    bundle, rng = open_bundle(get_starter_directory(task)), np.random.default_rng(0)
    for name, shapes in bundle.manifest.graphs.items():
        engine, cpu_session = (
            bundle.load_graph(device_runtime, name)
            for device_runtime in (make_runtime("tensorrt", tmp_path), runtime)
        )
        probe = read_probe(bundle.directory / name).inputs
        for shape_index in (0, 1, 0):
            inputs = probe | {
                key: rng.random(shape_range[shape_index]).astype(probe[key].dtype, order="F")
                for key, shape_range in shapes.items()
            }
            np.testing.assert_equal(engine.run(inputs), cpu_session.run(inputs))


def test_a_bundled_engine_is_used_and_an_incompatible_one_is_rebuilt_once(
    machine, bundle, tmp_path
):
    engine = tensorrt_engines.get_bundled_engine_path(bundle.directory / GRAPH)
    write_fake_engine(bundle.directory / GRAPH, bundle.manifest.graphs[GRAPH], engine)
    assert bundle.load_graph(make_runtime("tensorrt", tmp_path), GRAPH).device == "tensorrt"
    assert machine.build_count == 0
    engine.write_bytes(b"for another GPU")
    for _ in range(2):
        assert bundle.load_graph(make_runtime("tensorrt", tmp_path), GRAPH).device == "tensorrt"
    assert machine.build_count == 1


def test_an_engine_that_fails_its_probe_is_rejected_and_deleted(machine, bundle, tmp_path):
    machine.has_wrong_output = True
    with pytest.raises(DeviceError, match="wrong results on tensorrt"):
        bundle.load_graph(make_runtime("tensorrt", tmp_path), GRAPH)
    assert list(tmp_path.rglob("*.engine")) == []


def test_auto_times_only_an_engine_that_is_already_built(machine, bundle, tmp_path):
    first_runtime, second_runtime = make_runtime("auto", tmp_path), make_runtime("auto", tmp_path)
    assert bundle.load_graph(first_runtime, GRAPH).device == "cpu"
    assert (machine.build_count, first_runtime.device_selector.choices) == (0, {})
    bundle.load_graph(make_runtime("tensorrt", tmp_path), GRAPH)
    bundle.load_graph(second_runtime, GRAPH)
    (choice,) = second_runtime.device_selector.choices.values()
    assert choice.timings.keys() == {"cpu", "tensorrt"}


def test_a_data_center_gpu_requires_the_gpu_extra(machine):
    assert gpu.find_missing_requirement("tensorrt") is None
    machine.driver.capability = (9, 0)
    with pytest.raises(DeviceError, match=r"does not run on the Fake GPU\. .*\.\[gpu\]"):
        Runtime(device="tensorrt")


def test_a_driver_that_is_too_old_for_tensorrt_rtx_is_named(machine):
    machine.driver.version = 12080
    with pytest.raises(DeviceError, match="a driver for CUDA 13"):
        Runtime(device="tensorrt")


def test_the_engine_path_depends_on_model_library_and_gpu(machine, bundle, tmp_path, monkeypatch):
    graph, shapes = bundle.directory / GRAPH, bundle.manifest.graphs[GRAPH]
    paths = [tensorrt_engines.get_cached_engine_path(tmp_path, graph, shapes)]
    for change in (
        lambda: graph.with_suffix(".weights").write_bytes(b"retrained"),
        lambda: monkeypatch.setattr(tensorrt_engines.import_tensorrt(), "__version__", "9.9"),
        lambda: monkeypatch.setattr(tensorrt_engines, "is_tensorrt_rtx", lambda: False),
        lambda: setattr(machine.driver, "capability", (9, 0)),
    ):
        change()
        paths.append(tensorrt_engines.get_cached_engine_path(tmp_path, graph, shapes))
    assert len(set(paths)) == 5
