"""Checks an installation and names the repair for each fault. It never downloads."""

import platform
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import Any, Literal

import numpy as np

from speechdx.asr.registry import load_recognizer
from speechdx.bundle.defaults import choose_bundle
from speechdx.diarization.voice_diarizer import VoiceDiarizer
from speechdx.errors import ErrorCode, SpeechdxError
from speechdx.io.media.microphone import import_sounddevice
from speechdx.model_store import catalog
from speechdx.model_store.convert.pose import TASK_FILE, find_mediapipe_directory
from speechdx.model_store.store import ModelStore
from speechdx.nlp.encoder import TextEncoder
from speechdx.nlp.languages import LANGUAGES
from speechdx.nlp.parser import load_parser
from speechdx.pose.estimator import open_pose_estimator
from speechdx.preprocessing.vad import VAD_STAGE, VoiceActivity
from speechdx.preprocessing.windows import WindowPacker
from speechdx.provisioning import OPTIONAL_MODELS, list_asr_settings, list_required_models
from speechdx.runtime import gpu
from speechdx.runtime.device_selection import DeviceChoice
from speechdx.runtime.gpu_session import check_probe
from speechdx.runtime.runtime import Runtime
from speechdx.tasks.measurement import compute_all_measures
from speechdx.tasks.registry import TASK_MODULES, get_task
from speechdx.types.audio import SAMPLE_RATE, Audio
from speechdx.types.provenance import Stage, get_installed_version
from speechdx.types.speech import SpeechSample
from speechdx.types.transcript import Transcript, split_words

_LIBRARIES = (
    "speechdx onnxruntime onnxruntime-gpu onnxruntime-ep-webgpu tensorrt-rtx-cu13-libs tensorrt "
    "tensorrt-cu12 nvidia-cublas-cu12 ctranslate2 spacy av mediapipe torch"
)
_SELF_TEST_TEXT = "This is a short sentence that tests whether each model runs."


@dataclass(frozen=True)
class Check:
    """Status `absent` marks a missing optional component. `detail` ends with any repair."""

    name: str
    status: Literal["ok", "absent", "fault"]
    detail: str
    code: ErrorCode | None = None


@dataclass(frozen=True)
class Diagnosis:
    home: str
    versions: dict[str, str]
    devices: dict[str, str]
    checks: list[Check]
    choices: list[DeviceChoice]
    """The device selected for each model, with its timings. Empty without a GPU."""

    @property
    def ok(self) -> bool:
        return all(check.status != "fault" for check in self.checks)

    def to_dict(self) -> dict[str, Any]:
        choices = [choice.model_dump() for choice in self.choices]
        return {"ok": self.ok, **asdict(self), "choices": choices}


def run_diagnostics(device: str = "auto") -> Diagnosis:
    store = ModelStore(offline=True)
    versions = {
        name: version for name in _LIBRARIES.split() if (version := get_installed_version(name))
    }
    checks = [*_check_gpu(device), *_check_extras(store), *_check_models(store)]
    is_usable = device not in gpu.GPU_DEVICES or not gpu.find_missing_requirement(device)
    runtime = Runtime(store, device=device if is_usable else "cpu")
    stages: list[Stage] = []
    if all(check.status != "fault" for check in checks if check.name.startswith("model")):
        for task in TASK_MODULES:
            checks.append(_run_check(task, partial(_check_task, runtime, task, stages)))
        checks.append(_run_check("speech", partial(_check_speech_models, runtime, stages)))
    if runtime.device == "auto" and not gpu.is_present():
        checks.append(Check("auto", "ok", "uses the CPU, as there is no GPU to time against it"))
    elif runtime.device == "auto" and not runtime.device_selector.is_cache_writable:
        checks.append(Check("auto", "ok", "times nothing, as the model directory is read-only"))
    versions["python"] = platform.python_version()
    devices = dict(sorted((stage.name, stage.device) for stage in stages))
    return Diagnosis(
        str(store.home), versions, devices, checks, list(runtime.device_selector.choices.values())
    )


def _run_check(name: str, test: Callable[[], str], *, optional: bool = False) -> Check:
    try:
        return Check(name, "ok", test())
    except SpeechdxError as error:
        return Check(name, "absent" if optional else "fault", str(error), error.code)


def _check_gpu(requested_device: str) -> Iterator[Check]:
    if gpu.has_onnxruntime_conflict():
        detail = "onnxruntime and onnxruntime-gpu are both installed, and overwrite each other."
        yield Check("onnxruntime", "fault", f"{detail} Run `make gpu`.")
    if gpu.has_cudnn_conflict():
        detail = "PyTorch's cuDNN 13 and onnxruntime-gpu's cuDNN 12 overwrite each other."
        yield Check("cudnn", "fault", f"{detail} Train in a virtual environment of its own.")
    for device in gpu.GPU_DEVICES:
        if missing := gpu.find_missing_requirement(device):
            yield Check(device, "fault" if device == requested_device else "absent", missing)
        else:
            yield Check(device, "ok", gpu.describe_device(device))


def _check_extras(store: ModelStore) -> Iterator[Check]:
    def check_video() -> str:
        find_mediapipe_directory()
        with open_pose_estimator(store.get_directory(catalog.POSE) / TASK_FILE):
            return "MediaPipe starts"

    def check_microphone() -> str:
        import_sounddevice()
        return "PortAudio loads"

    yield _run_check("video", check_video, optional=not find_spec("mediapipe"))
    yield _run_check("microphone", check_microphone, optional=True)


def _check_models(store: ModelStore) -> Iterator[Check]:
    installed = store.list_installed_models()
    for name in installed:
        if damaged := store.find_damaged_files(name, thorough=True):
            detail = f"{damaged[0]} is damaged. Run `speechdx setup`."
            yield Check(f"model {name}", "fault", detail, "model_unusable")
        elif not store.is_usable(name):
            detail = "It was made for another speechdx release. Run `speechdx setup`."
            yield Check(f"model {name}", "fault", detail, "model_stale")
        elif not store.is_current(name):
            detail = "intact; an earlier release made it, and `speechdx setup` will remake it"
            yield Check(f"model {name}", "ok", detail)
        else:
            yield Check(f"model {name}", "ok", "intact")
    for name in OPTIONAL_MODELS:
        if name not in installed:
            yield Check(f"model {name}", "absent", "Not fetched yet. Run `speechdx setup`.")
    for task in TASK_MODULES:
        try:
            missing = [
                name for name in list_required_models(store.home, [task]) if name not in installed
            ]
        except SpeechdxError as error:
            yield Check(f"model of {task}", "fault", str(error), error.code)
            continue
        if missing:
            detail = f"{', '.join(missing)} not fetched yet. Run `speechdx setup`."
            yield Check(f"models for {task}", "fault", detail, "model_missing")


def _check_task(runtime: Runtime, name: str, stages: list[Stage]) -> str:
    """Run the task's default model, and add its stages to `stages`."""
    transcript = Transcript(tuple(split_words(_SELF_TEST_TEXT)))
    if (load_model := get_task(name).load_model) is None:
        return "needs no model"
    if (bundle := choose_bundle(runtime.store.home, name)) is None:
        return "has no starter, and no model is installed"
    parse = load_parser(runtime, LANGUAGES[bundle.manifest.language]).parse(transcript)
    for graph in bundle.manifest.graphs:
        check_probe(bundle.load_graph(runtime, graph), bundle.directory / graph)
    runtime.load(TextEncoder, bundle.encoder).run_self_test()
    model = runtime.load(load_model, bundle)
    load_tagger = get_task(name).load_tagger
    tags = runtime.load(load_tagger).tag(transcript, parse) if load_tagger else None
    sample = SpeechSample("self-test", transcript, tags=tags)
    model.predict(sample, parse, compute_all_measures(get_task(name), sample, parse), explain=False)
    stages += model.stages
    return f"{bundle.manifest.name} (evidence: {bundle.manifest.evidence}) passes its probes"


def _check_speech_models(runtime: Runtime, stages: list[Stage]) -> str:
    """Run the speech models on silence, and add their stages to `stages`."""
    (frames,) = VoiceActivity(runtime, Audio(np.zeros(2 * SAMPLE_RATE, np.float32))).iter_frames()
    packer = WindowPacker()
    packer.push(replace(frames, voiced=np.ones_like(frames.voiced)))
    (window,) = packer.flush()
    stages += [VAD_STAGE, runtime.load(VoiceDiarizer).stage]
    asr_settings = list_asr_settings(runtime.store.home, list(TASK_MODULES))
    for settings in asr_settings:
        recognizer = load_recognizer(runtime, settings)
        settings.backend.check_device(runtime, recognizer, settings.model)
        recognizer.recognize_partial(window)
        stages.append(recognizer.stage)
    summary = f"{', '.join(settings.model for settings in asr_settings)} loads and runs"
    if any(item.backend.find_missing_variant(runtime, item.model) for item in asr_settings):
        return f"{summary} on the CPU; `speechdx setup` fetches its copy for the GPU"
    return summary
