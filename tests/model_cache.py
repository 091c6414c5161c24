"""A pytest plugin that loads each pretrained model once per run, and caches its outputs.

Many tests use the same recording or text. On a CPU, a stored model's output depends only on its
input, so that is the cache key. All the code around the models still runs. The cache lasts for one
run, and subprocesses do not use it.

Mark a test `no_model_cache` if it checks that a model is deterministic, or if it patches a model.
"""

import gc
import os
import pickle
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest

import speechdx_models
from speechdx.asr.whisper import recognizer
from speechdx.files import replace_atomically
from speechdx.model_store import catalog
from speechdx.model_store.store import get_default_home
from speechdx.nlp.parser import Parser
from speechdx.runtime import onnx_session
from speechdx.runtime.runtime import Runtime

MODELS = (get_default_home() / "models").resolve()
STARTERS = Path(speechdx_models.__file__).parent.resolve()
# Whisper is cached at the engine level. The remaining graphs run faster than a cache read.
SLOW_GRAPHS = (catalog.BERT, catalog.ROBERTA, catalog.ALIGNER, catalog.SPEAKER_SEGMENTATION)
# These tests are about loading and running models.
UNCACHED_DIRECTORIES = ("runtime", "model_store")
CACHE_VARIABLE = "SPEECHDX_TEST_ANSWERS"

is_cache_disabled = False
loaded_models = {}
open_session, load, load_engine = onnx_session._open_session, Runtime.load, recognizer.load_engine


def pytest_configure(config):
    config.addinivalue_line("markers", "no_model_cache: bypasses the cache of models and outputs")
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    config.add_cleanup(gc.unfreeze)  # Otherwise nanobind reports the frozen objects as leaks.
    if not hasattr(config, "workerinput"):  # xdist's workers inherit the directory.
        directory = TemporaryDirectory(prefix="speechdx-answers-")
        config.add_cleanup(directory.cleanup)
        patch.setenv(CACHE_VARIABLE, directory.name)
    patch.setattr(onnx_session, "_open_session", open_shared_session)
    patch.setattr(Runtime, "load", load_with_shared_parsers)
    patch.setattr(recognizer, "load_engine", load_caching_engine)


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would walk through all of torch and spaCy.


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    global is_cache_disabled
    is_cache_disabled = item.path.parent.name in UNCACHED_DIRECTORIES or bool(
        item.get_closest_marker("no_model_cache")
    )


def load_once(key, factory):
    if is_cache_disabled:
        return factory()
    key = (os.getpid(), *key)
    if key not in loaded_models:
        loaded_models.setdefault(key, factory())
        gc.freeze()
    return loaded_models[key]


def hash_array(array):
    return array.shape, array.dtype.str, sha256(np.ascontiguousarray(array).data).hexdigest()


def get_cached_outputs(keys, compute):
    """Return an output for each key. `compute` receives the indices of the cache misses."""
    if is_cache_disabled:
        return compute(range(len(keys)))
    directory = Path(os.environ[CACHE_VARIABLE])
    files = [directory / sha256(repr(key).encode()).hexdigest() for key in keys]
    if missing := [index for index, file in enumerate(files) if not file.exists()]:
        for index, output in zip(missing, compute(missing), strict=True):
            with replace_atomically(files[index]) as temp_path:
                temp_path.write_bytes(pickle.dumps(output))
    return [pickle.loads(file.read_bytes()) for file in files]


def uses_default_store(runtime):
    return (runtime.store.home / "models").resolve() == MODELS


def load_with_shared_parsers(runtime, factory, *arguments):
    if factory is Parser and uses_default_store(runtime):
        return load_once((Parser, *arguments), lambda: load(runtime, Parser, *arguments))
    return load(runtime, factory, *arguments)


def open_shared_session(path, options, device):
    if device != "cpu" or {MODELS, STARTERS}.isdisjoint(path.resolve().parents):
        return open_session(path, options, device)
    wide_int8 = options.get_session_config_entry("session.x64quantprecision")
    key = (path.resolve(), options.intra_op_num_threads, wide_int8)
    session = load_once(key, lambda: open_session(path, options, device))
    return CachingSession(session, key) if path.parent.name in SLOW_GRAPHS else session


def load_caching_engine(runtime, model, library):
    engine = runtime.load(load_engine, model, library)
    if engine.device == "cpu" and model in catalog.CATALOG and uses_default_store(runtime):
        return CachingEngine(engine, (model, engine.library, runtime.threads))
    return engine


class CachingProxy:
    def __init__(self, model, key):
        self._model, self._key = model, key

    def __getattr__(self, name):
        return getattr(self._model, name)


class CachingSession(CachingProxy):
    def run(self, outputs, inputs, options):
        key = (self._key, outputs, {name: hash_array(item) for name, item in inputs.items()})
        return get_cached_outputs([key], lambda _: [self._model.run(outputs, inputs, options)])[0]


class LazyWindow:
    """A window that is encoded only on a cache miss."""

    def __init__(self, mel):
        self.mel, self.encoded = mel, None

    def __repr__(self):
        return repr(hash_array(self.mel))


class CachingEngine(CachingProxy):
    def with_cancellation(self, cancellation):
        return CachingEngine(self._model.with_cancellation(cancellation), self._key)

    def encode(self, mels):
        return [LazyWindow(mel) for mel in mels]

    def detect_languages(self, windows):
        return get_cached_outputs(
            [(self._key, window) for window in windows],
            lambda missing: self._model.detect_languages(
                self._encode_missing([windows[index] for index in missing])
            ),
        )

    def decode(self, requests, prompt):
        def compute(missing):
            encoded = self._encode_missing([requests[index].encoded for index in missing])
            encoded_requests = [
                replace(requests[index], encoded=item)
                for index, item in zip(missing, encoded, strict=True)
            ]
            return self._model.decode(encoded_requests, prompt)

        return get_cached_outputs([(self._key, request, prompt) for request in requests], compute)

    def open_predictor(self, window):
        return self._model.open_predictor(self._encode_missing([window])[0])

    def _encode_missing(self, windows):
        if missing := [window for window in windows if window.encoded is None]:
            encoded = self._model.encode([window.mel for window in missing])
            for window, item in zip(missing, encoded, strict=True):
                window.encoded = item
        return [window.encoded for window in windows]
