"""Runs one benchmarked backend in its own process: `backends.py NAME THREADS [FILE...]`.

Each runs the Whisper that `SPEECHDX_ASR_MODEL` names.
For each file, or else each line of stdin, it prints a line of JSON with the seconds and the text.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import av
import numpy as np

Run = Callable[[str], str]


def decode_audio(path: str) -> np.ndarray:
    """Mono at 16 kHz, for the peers. faster-whisper's own reader fails with PyAV 19."""
    resampler = av.AudioResampler("flt", "mono", 16_000)
    with av.open(path) as container:
        frames = [*container.decode(audio=0), None]
        parts = [part for frame in frames for part in resampler.resample(frame)]
    return np.concatenate([part.to_ndarray()[0] for part in parts])


def load_speechdx(threads: int, device: str = "cpu", **settings: str) -> Run:
    """Load a complete screening. `force` runs the model even on speech that would be rejected."""
    # An install for screening has no torch. spaCy would import it here, which takes 0.2 GB.
    sys.modules["torch"] = None
    from speechdx import Screener

    screener = Screener(device=device, threads=threads, force=True, **settings)
    return lambda path: screener.screen(path).transcript.text


def load_faster_whisper(
    threads: int, *, batched: bool, device: str = "cpu", **options: object
) -> Run:
    """Transcription alone, on the same weights: in int8, or on CUDA in float16."""
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    from speechdx.asr.registry import resolve_asr_settings
    from speechdx.asr.whisper.models import get_ctranslate2_directory
    from speechdx.model_store.store import ModelStore
    from speechdx.runtime.cuda import load_cublas

    directory = str(get_ctranslate2_directory(ModelStore(), resolve_asr_settings().model))
    precision = "float16" if device == "cuda" and load_cublas() else "int8"
    model = WhisperModel(directory, device, compute_type=precision, cpu_threads=threads)
    transcribe = (BatchedInferencePipeline(model) if batched else model).transcribe

    def run(path: str) -> str:
        segments, _ = transcribe(decode_audio(path), vad_filter=True, **options)
        return "".join(segment.text for segment in segments)

    return run


def load_openvino(threads: int) -> Run:
    """Transcription alone, in int8. It runs in its own environment; see docs/performance.md."""
    import openvino_genai

    whisper = openvino_genai.WhisperPipeline(
        os.environ["OPENVINO_MODEL"], "CPU", word_timestamps=True, INFERENCE_NUM_THREADS=threads
    )
    options = {"language": "<|en|>", "task": "transcribe", "word_timestamps": True}
    return lambda path: whisper.generate(decode_audio(path), **options).texts[0]


def load_papers_recipe(threads: int) -> Run:
    """PyTorch Whisper and BERT, spaCy and PyG. The GAT is untrained, which changes no timing."""
    import spacy
    import torch
    import transformers
    from torch_geometric.nn import GATConv

    from speechdx.model_store.store import ModelStore

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    processor = transformers.WhisperProcessor.from_pretrained("openai/whisper-small")
    whisper = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-small")
    tokenizer = transformers.AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")
    bert = transformers.AutoModel.from_pretrained("google-bert/bert-base-uncased")
    nlp = spacy.load(ModelStore().get_directory("en_core_web_sm"))
    views = [GATConv(768, 128, heads=2) for _ in range(3)]

    def transcribe(path: str) -> str:
        samples = decode_audio(path)
        inputs = processor(
            samples,
            sampling_rate=16_000,
            truncation=False,
            padding="longest" if len(samples) > 30 * 16_000 else "max_length",
            return_attention_mask=True,
            return_tensors="pt",
        )
        tokens = whisper.generate(**inputs, language="en", return_timestamps=True)
        return processor.batch_decode(tokens, skip_special_tokens=True)[0]

    def run(path: str) -> str:
        text = Path(path).read_text() if path.endswith(".txt") else transcribe(path)
        document, nodes = nlp(text), []
        for offset in range(0, len(document), 250):
            words = [token.text for token in document[offset : offset + 250]]
            encoding = tokenizer(
                words, is_split_into_words=True, truncation=True, return_tensors="pt"
            )
            states = bert(**encoding).last_hidden_state[0]
            word_ids = torch.tensor([-1 if word is None else word for word in encoding.word_ids()])
            nodes += [states[word_ids == word].mean(0).nan_to_num() for word in range(len(words))]
        features = torch.stack(nodes)
        normalized = torch.nn.functional.normalize(features)
        distance = (torch.arange(len(normalized))[:, None] - torch.arange(len(normalized))).abs()
        dependencies = torch.tensor([[token.i, token.head.i] for token in document])
        graphs = (
            (normalized @ normalized.T > 0.8).nonzero(),
            dependencies,
            (distance <= 3).nonzero(),
        )
        for view, edges in zip(views, graphs, strict=True):
            view(features, edges.T).mean(0)
        return text

    return run


_load_greedy_batched = partial(load_faster_whisper, batched=True, beam_size=1, language="en")
BACKENDS: dict[str, Callable[[int], Run]] = {
    "speechdx": load_speechdx,
    "speechdx-ctranslate2": partial(load_speechdx, asr_engine="ctranslate2"),
    "speechdx-cinderella": partial(load_speechdx, task="cinderella"),
    "faster-whisper-default": partial(load_faster_whisper, batched=False, word_timestamps=True),
    "faster-whisper-fastest": partial(_load_greedy_batched, word_timestamps=True),
    "faster-whisper-fastest-no-times": _load_greedy_batched,
    "openvino": load_openvino,
    "papers-recipe": load_papers_recipe,
}
GPU_BACKENDS: dict[str, Callable[[int], Run]] = {
    **{
        f"speechdx-{device}": partial(load_speechdx, device=device)
        for device in ("webgpu", "cuda", "tensorrt")
    },
    "faster-whisper-cuda": partial(
        _load_greedy_batched, device="cuda", batch_size=16, word_timestamps=True
    ),
}

if __name__ == "__main__":
    name, threads, *paths = sys.argv[1:]
    run = (BACKENDS | GPU_BACKENDS)[name](int(threads))
    for path in paths or map(str.strip, sys.stdin):
        start_time = time.perf_counter()
        text = run(path)
        print(json.dumps({"seconds": time.perf_counter() - start_time, "text": text}), flush=True)
