"""A two-layer RoBERTa, and synthetic chunks, for tests of the speech-gesture model."""

import json

import numpy as np
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers
from transformers import RobertaConfig, RobertaModel

from speechdx.bundle.format import Manifest, open_bundle, write_manifest
from speechdx.io.media.audio import read_audio
from speechdx.model_store.convert.text_encoder import write_encoder
from speechdx.pose.tracking import compute_span_poses, track_pose
from speechdx.tasks.discourse.cinderella.acoustics import extract_span_acoustics
from speechdx.tasks.discourse.cinderella.chunks import SIGNAL_WIDTHS, Signal, Tokens, split_chunks
from speechdx.types.options import Options
from speechdx.types.transcript import Span, split_words
from speechdx_export.graph_export import export_graphs
from speechdx_training.fit.recipe import Example
from speechdx_training.models.speech_gesture.classifier import Classifier
from speechdx_training.models.speech_gesture.token_arrays import to_arrays
from speechdx_training.recipes.cinderella import RECIPE
from speechdx_training.simulate.speaker import read_source_texts
from support import read_held_out_texts

TINY_SETTINGS = {
    "fine_tune": False,
    "hidden": 16,
    "lstm_layers": 1,
    "graph_layers": 1,
    "fusion_width": 8,
    "fusion_layers": 1,
    "fusion_heads": 2,
    "epochs": 2,
    "learning_rate": 3e-3,
}
WORDS = ["the", "um", "she", "ball", "cinderella", "slipper", "prince", "[*]"]


def write_tiny_encoder(_runtime, directory):
    """Write a random encoder in the store's format, and return it as a transformers model."""
    directory.mkdir(parents=True, exist_ok=True)
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        vocab_size=400,
        special_tokens=["<s>", "<pad>", "</s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(map(str.lower, read_source_texts("cinderella")), trainer)
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokenizer.save(str(directory / "tokenizer.json"))
    config = RobertaConfig(
        vocab_size=400,
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=64,
        max_position_embeddings=514,
        initializer_range=0.1,
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = RobertaModel(config, add_pooling_layer=False).eval()
    weights = {name: tensor.numpy() for name, tensor in model.state_dict().items()}
    write_encoder(weights, config.to_dict(), directory)
    return model


def make_tokens(forms, rng, gesture_rate=1.0, audio_rate=1.0, seconds=0.5):
    """Add random signals. `gesture_rate` and `audio_rate` are the fractions of tokens with each."""
    count = len(forms)
    starts = np.arange(count, dtype=np.float32) * seconds
    signals = {
        name: Signal(
            rng.standard_normal((count, SIGNAL_WIDTHS[name]), np.float32), rng.random(count) < rate
        )
        for name, rate in (("audio", audio_rate), ("gesture", gesture_rate))
    }
    return Tokens(tuple(forms), np.stack([starts, starts + seconds], axis=1), signals)


def make_random_examples(count=8, tokens=12, gesture_rate=1.0, audio_rate=1.0):
    rng = np.random.default_rng(0)
    token_sequences = (
        make_tokens(rng.choice(WORDS, tokens).tolist(), rng, gesture_rate, audio_rate)
        for _ in range(count)
    )
    return [
        Example(f"p{index}", index % 4, to_arrays(sequence))
        for index, sequence in enumerate(token_sequences)
    ]


def fit_classifier(runtime, settings, examples, validation=(), seed=0) -> Classifier:
    recipe = RECIPE(runtime, settings)
    return recipe.fit(examples, validation, seed=seed, progress=lambda _: None)


def make_bundle(runtime, fitted, examples, directory):
    exported = export_graphs(
        "cinderella", runtime, [fitted], examples, directory, is_ensemble=False
    )
    manifest = Manifest(
        name="test",
        task="cinderella",
        classes=tuple(f"simulated_{name}" for name in RECIPE.classes),
        evidence="simulated",
        features=exported.features,
        encoder=exported.encoder,
        graphs=exported.graphs,
    )
    write_manifest(directory, manifest)
    return open_bundle(directory)


def read_held_out_controls():
    texts = [text for label, text in read_held_out_texts("cinderella") if label == "control"]
    return [[word.form for word in split_words(text)] for text in texts]


def extract_real_acoustics(words_file):
    """Return the acoustics of each word in a `.words.json` file, from the matching `.flac`."""
    audio, _ = read_audio(words_file.with_suffix("").with_suffix(".flac"), Options())
    words = json.loads(words_file.read_bytes())
    return extract_span_acoustics(audio, [Span(word["start"], word["end"]) for word in words])


def extract_real_pose(runtime, video):
    """Return the pose in each frame of the first 12 s, or None if MediaPipe is unavailable."""
    track, notices = track_pose(runtime, video, end=12)
    if any(notice.code == "video_unavailable" for notice in notices):
        return None
    values, is_present = compute_span_poses(track, [Span(time, time + 0.2) for time in track.times])
    return values[is_present]


def score_with_signals(model, forms, **signals):
    """Score the words with the given signals. Each is [rows, width], repeated to fit the words."""
    count = len(forms)
    all_signals = {name: Signal.create_absent(name, count) for name in SIGNAL_WIDTHS}
    for name, values in signals.items():
        all_signals[name] = Signal(
            np.resize(values, (count, values.shape[1])), np.ones(count, bool)
        )
    chunks = split_chunks(
        Tokens(forms, np.full((count, 2), np.nan), all_signals), 50, share_tail=True
    )
    (fold,) = model.folds
    return np.mean([fold.score(chunk)["probabilities"] for chunk in chunks], axis=0)
