"""Device selection for `auto`, with fake devices and a fake clock, and `doctor`'s GPU checks."""

import json
import sys
from types import SimpleNamespace

import pytest

from gpu_support import FakeCudaDriver
from speechdx import DeviceError, Screener
from speechdx.asr.base import Batching
from speechdx.asr.whisper import engine_selection
from speechdx.asr.whisper.engine_selection import find_missing_variant, load_engine
from speechdx.doctor import run_diagnostics
from speechdx.model_store.store import ModelStore
from speechdx.runtime import cuda, device_selection, gpu, webgpu
from speechdx.runtime.device_selection import DeviceSelector
from speechdx.runtime.runtime import Runtime
from support import EXAMPLE


@pytest.fixture
def harness(monkeypatch, tmp_path):
    """Each device is (load seconds, run seconds), or the error that loading it raises."""
    harness = SimpleNamespace(now=0.0, load_order=[], graph=tmp_path / "graph.onnx", home=tmp_path)
    harness.graph.write_text("a graph")
    monkeypatch.setattr(device_selection, "perf_counter", lambda: harness.now)

    def select_device(threads=1, **devices):
        def load(name):
            harness.load_order.append(name)
            if isinstance(devices[name], Exception):
                raise devices[name]
            harness.now += devices[name][0]
            return name

        def run(name):
            harness.now += devices[name][1]

        harness.load_order.clear()
        harness.selector = DeviceSelector(harness.home, threads)
        loaders = {name: lambda name=name: load(name) for name in devices}
        return harness.selector.load_fastest("toy", harness.graph, loaders, run)

    harness.select_device = select_device
    return harness


@pytest.mark.parametrize(
    ("gpu_behavior", "expected"),
    [
        ((2, 0.25), "webgpu"),
        ((0, 2), "cpu"),
        ((1, 1), "cpu"),
        ((30, 0.25), "cpu"),
        (DeviceError("wrong results"), "cpu"),
        (RuntimeError("out of memory"), "cpu"),
    ],
)
def test_a_gpu_is_selected_only_if_it_works_and_is_faster_including_load_time(
    harness, gpu_behavior, expected
):
    assert harness.select_device(cpu=(1, 1), webgpu=gpu_behavior) == expected


def test_the_choice_is_cached_with_its_timings(harness):
    devices = {"cpu": (1, 1), "webgpu": (2, 0.25), "cuda": DeviceError("no cuDNN")}
    harness.select_device(**devices)
    assert (harness.select_device(**devices), harness.load_order) == ("webgpu", ["webgpu"])
    (cached_choice,) = harness.selector.choices.values()
    assert cached_choice.timings["webgpu"] == device_selection.DeviceTiming(
        load_seconds=2, run_seconds=0.25
    )
    assert cached_choice.failures == {"cuda": "no cuDNN"}


def test_the_cache_is_invalidated_by_any_change_that_affects_speed(harness, monkeypatch):
    devices = {"cpu": (1, 1), "webgpu": (0, 0.25)}
    harness.select_device(**devices)
    for change in (
        lambda: harness.graph.write_text("another graph"),
        lambda: monkeypatch.setattr(webgpu, "list_gpu_names", lambda: ["Another"]),
        lambda: monkeypatch.setattr(device_selection, "get_installed_version", lambda _: "9.9"),
        lambda: devices.update(threads=4),
        lambda: devices.update(tensorrt=(9, 9)),
        lambda: next(iter(harness.selector.choices)).write_text("damaged"),
        lambda: harness.selector.clear_cache(),
    ):
        change()
        assert (harness.select_device(**devices), harness.load_order[0]) == ("webgpu", "cpu")


def test_a_cached_gpu_that_fails_falls_back_to_the_cpu(harness):
    assert harness.select_device(cpu=(1, 1), webgpu=(0, 0.25)) == "webgpu"
    assert harness.select_device(cpu=(1, 1), webgpu=DeviceError("wrong results")) == "cpu"


def test_with_no_gpu_nothing_is_timed_or_written(harness):
    assert (harness.select_device(cpu=(0, 1)), harness.now) == ("cpu", 0)
    assert list(harness.home.iterdir()) == [harness.graph]


def test_a_read_only_cache_is_used_and_no_new_benchmark_runs(harness, monkeypatch):
    devices = {"cpu": (1, 1), "webgpu": (0, 0.25)}
    harness.select_device(**devices)
    monkeypatch.setattr(device_selection.os, "access", lambda *_: False)
    assert (harness.select_device(**devices), harness.load_order) == ("webgpu", ["webgpu"])
    assert (harness.select_device(threads=2, **devices), harness.load_order) == ("cpu", ["cpu"])


@pytest.mark.parametrize(("device", "suffix"), [("cuda", "-ctranslate2"), ("webgpu", "-webgpu")])
def test_auto_downloads_no_gpu_variant_if_the_cpu_model_is_installed(monkeypatch, device, suffix):
    model_name, installed_models, gpu_loads = (
        "whisper-large-v3-turbo",
        ["whisper-large-v3-turbo"],
        [],
    )

    def load_on_gpu(*_):
        gpu_loads.append(device)
        raise DeviceError("out of memory")

    monkeypatch.setattr(Runtime, f"tries_{device}", True)
    monkeypatch.setattr(ModelStore, "is_usable", lambda _, name: name in installed_models)
    monkeypatch.setattr(engine_selection, "_find_int8_directory", lambda *_: None)
    monkeypatch.setattr(engine_selection, "load_webgpu_engine", load_on_gpu)
    monkeypatch.setattr(
        engine_selection,
        "_load_ctranslate2_engine",
        lambda *arguments: arguments[2] == "cpu" or load_on_gpu(),
    )
    assert load_engine(Runtime(), model_name, "auto") and gpu_loads == []
    assert find_missing_variant(Runtime(), model_name) == model_name + suffix
    for installed_models[:] in ([], [model_name, model_name + suffix]):
        assert load_engine(Runtime(), model_name, "auto") and gpu_loads.pop() == device


def test_a_webgpu_plugin_that_does_not_load_leaves_auto_on_the_cpu(monkeypatch):
    def raise_load_error():
        raise RuntimeError("libfoo.so is missing")

    monkeypatch.setattr(webgpu, "_register_plugin", webgpu._register_plugin.__wrapped__)
    monkeypatch.setattr(webgpu, "_list_registered_devices", raise_load_error)
    assert not Runtime().tries_webgpu
    with pytest.raises(DeviceError, match="libfoo"):
        Runtime(device="webgpu")


@pytest.mark.parametrize(
    ("gpu_info", "device_count", "has_cublas", "message"),
    [
        (None, 0, False, "no NVIDIA GPU"),
        (cuda.Gpu("Orin", 12060, 87, 8), 0, True, "Arm build has no CUDA"),
        (cuda.Gpu("RTX", 12060, 89, 8), 1, False, r'pip install "\.\[cuda\]"'),
        (cuda.Gpu("RTX", 12060, 89, 8), 1, True, None),
    ],
)
def test_cuda_needs_only_a_gpu_and_cublas(monkeypatch, gpu_info, device_count, has_cublas, message):
    monkeypatch.setattr(cuda, "get_first_gpu", lambda: gpu_info)
    monkeypatch.setattr(cuda, "load_cublas", lambda: has_cublas)
    monkeypatch.setattr("ctranslate2.get_cuda_device_count", lambda: device_count)
    assert Runtime().tries_cuda == (message is None)
    assert not Runtime(device="cpu").tries_cuda
    if message:
        with pytest.raises(DeviceError, match=message):
            Runtime(device="cuda")


@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_without_cuda_bindings_there_is_no_gpu_and_the_extra_is_named(monkeypatch, device):
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    monkeypatch.setattr(cuda, "_import_driver", cuda._import_driver.__wrapped__)
    monkeypatch.setattr(cuda, "get_first_gpu", cuda.get_first_gpu.__wrapped__)
    monkeypatch.setattr(cuda, "BINDINGS_PACKAGE", "uninstalled-package")
    assert cuda.get_first_gpu() is None
    with pytest.raises(DeviceError, match=rf'pip install "\.\[{device}\]"'):
        Runtime(device=device)


@pytest.mark.slow
@pytest.mark.skipif(bool(cuda.get_first_gpu()), reason="needs a machine where CUDA fails")
def test_a_cuda_load_failure_raises_only_for_an_explicit_device(monkeypatch):
    monkeypatch.setattr(gpu, "find_missing_requirement", lambda _: None)
    monkeypatch.setattr(cuda, "get_first_gpu", lambda: cuda.Gpu("RTX", 12060, 89, 8))
    monkeypatch.setattr(cuda, "_import_driver", FakeCudaDriver)
    assert cuda.get_free_memory_gb() == 3
    assert load_engine(Runtime(), "whisper-tiny.en", "auto").device == "cpu"
    with pytest.raises(DeviceError, match=r"CTranslate2 cannot run whisper-tiny\.en on cuda"):
        load_engine(Runtime(device="cuda"), "whisper-tiny.en", "auto")


@pytest.mark.slow
def test_a_gpu_that_fails_in_the_background_gives_a_device_error(monkeypatch):
    def raise_out_of_memory(_):
        raise RuntimeError("CUDA failed with error out of memory")

    engine = load_engine(Runtime(device="cpu"), "whisper-tiny.en", "auto")
    engine.device, engine.batching, engine.encode = "cuda", Batching(8, 2), raise_out_of_memory
    monkeypatch.setattr("speechdx.asr.whisper.recognizer.load_engine", lambda *_: engine)
    with pytest.raises(DeviceError, match=r"tiny\.en on cuda: .* out of memory.*device=cpu"):
        Screener(asr_model="tiny.en").transcribe(EXAMPLE, end=3)


def test_a_missing_webgpu_extra_is_named(monkeypatch):
    monkeypatch.setattr(gpu, "get_installed_version", lambda _: None)
    with pytest.raises(DeviceError, match=r'pip install "\.\[webgpu\]"'):
        Runtime(device="webgpu")


def test_doctor_finds_two_runtimes_and_missing_models(tmp_path, monkeypatch):
    monkeypatch.setenv("SPEECHDX_HOME", str(tmp_path))
    monkeypatch.setattr(gpu, "get_installed_version", lambda _: "1.0")
    diagnosis = run_diagnostics()
    faults = {check.name: check.detail for check in diagnosis.checks if check.status == "fault"}
    assert json.loads(json.dumps(diagnosis.to_dict()))["ok"] is False
    assert "make gpu" in faults["onnxruntime"]
    assert "Run `speechdx setup`" in faults["models for cookie-theft"]
