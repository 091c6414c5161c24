"""The speech-gesture network with its keywords and RoBERTa, trained and saved as one model."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from speechdx.errors import InputError
from speechdx.model_store.catalog import ROBERTA
from speechdx.nlp.encoder import SubwordVocabulary
from speechdx.runtime.runtime import Runtime
from speechdx.tasks.discourse.cinderella.chunks import Tokens, split_chunks
from speechdx.tasks.discourse.cinderella.keywords import ChunkText
from speechdx.types.audio import Floats
from speechdx.types.progress import Progress, ProgressCallback
from speechdx_training.fit.epochs import fit_network, use_deterministic_torch
from speechdx_training.fit.recipe import Example, Features
from speechdx_training.models.speech_gesture.batch import Batch, Chunk
from speechdx_training.models.speech_gesture.network import SpeechGesture
from speechdx_training.models.speech_gesture.roberta import Roberta
from speechdx_training.models.speech_gesture.settings import SpeechGestureSettings
from speechdx_training.models.speech_gesture.token_arrays import from_arrays

CLASSES = ("control", "fluent", "non_comprehension", "non_fluent")

_WEIGHTS_FILE = "weights.safetensors"
_METADATA_FILE = "fitted.json"
_ENCODER_FILES = ("encoder.onnx", "embeddings.npy", "tokenizer.json")


def resolve_encoder(settings: SpeechGestureSettings) -> str | Path:
    """Return the text encoder's name in the model store, or its validated directory."""
    if settings.encoder == ROBERTA:
        return ROBERTA
    directory = Path(settings.encoder).expanduser().resolve()
    if not all((directory / name).is_file() for name in _ENCODER_FILES):
        raise InputError(
            f"The encoder must be {ROBERTA} or a directory with {', '.join(_ENCODER_FILES)}; "
            f"got '{settings.encoder}'."
        )
    return directory


def build_chunks(features: Features, settings: SpeechGestureSettings) -> list[Tokens]:
    tokens = from_arrays(features).select_modalities(settings.allowed_modalities)
    if not settings.pauses:
        tokens = tokens.drop_pauses()
    return split_chunks(tokens, settings.chunk_tokens, share_tail=settings.share_tail)


class Classifier:
    """The speech-gesture model's implementation of `FittedModel`."""

    def __init__(
        self,
        runtime: Runtime,
        settings: SpeechGestureSettings,
        modalities: Sequence[str],
        keywords: Sequence[str],
    ) -> None:
        self.settings = settings
        self.keywords = tuple(keywords)
        self.best_epoch = 0
        self.tokenizer = runtime.load(SubwordVocabulary, resolve_encoder(settings))
        self.network = SpeechGesture(
            modalities, self.tokenizer.embedding_table.shape[1], len(CLASSES), settings
        )
        self.network.eval()
        self._runtime = runtime
        self._trainable_modules = nn.ModuleList([self.network])
        if settings.fine_tune and "text" in modalities:
            self.roberta = Roberta(self.tokenizer.directory, trainable=True)
            self._trainable_modules.append(self.roberta)
        else:
            self.roberta = runtime.load(_load_frozen_roberta, self.tokenizer.directory)

    @classmethod
    def load(cls, runtime: Runtime, settings: SpeechGestureSettings, directory: Path) -> Classifier:
        metadata = json.loads((directory / _METADATA_FILE).read_bytes())
        classifier = cls(runtime, settings, metadata["modalities"], metadata["keywords"])
        classifier.best_epoch = metadata["best_epoch"]
        classifier._trainable_modules.load_state_dict(load_file(directory / _WEIGHTS_FILE))
        return classifier

    def save(self, directory: Path) -> None:
        # On CUDA an LSTM's weights are views of one buffer, which safetensors rejects.
        weights = self._trainable_modules.state_dict()
        copies = {name: tensor.to("cpu", copy=True) for name, tensor in weights.items()}
        save_file(copies, directory / _WEIGHTS_FILE)
        metadata = {
            "modalities": self.network.modalities,
            "keywords": self.keywords,
            "best_epoch": self.best_epoch,
        }
        (directory / _METADATA_FILE).write_text(json.dumps(metadata), encoding="utf-8")

    def fit(
        self,
        train: Sequence[Example],
        validation: Sequence[Example],
        device: torch.device,
        progress: ProgressCallback,
    ) -> None:
        """Run any warm-up epochs, which reuse RoBERTa's output, and then the main training."""
        settings = self.settings
        train_chunks, validation_chunks = (
            self._build_labeled_chunks(train),
            self._build_labeled_chunks(validation),
        )
        self._fit_standardization(train_chunks)
        self._to_device(device)
        class_weights = self._compute_class_weights(train_chunks).to(device)

        def compute_loss(chunks: Sequence[Chunk]) -> Tensor:
            # Chunks with cached states had text-only dropout applied before they were encoded.
            if self.network.training and chunks[0].states is None:
                chunks = self._apply_text_only_dropout(chunks)
            batch = Batch(chunks, self.tokenizer.embedding_table, device)
            if self.network.training and "text" in self.network.modalities:
                batch.drop_signals(settings.modality_dropout)
            logits = self.network(batch, self.roberta)[0]
            return nn.functional.cross_entropy(
                logits, batch.labels, class_weights, reduction="none"
            ).mean()

        if warm_up_epochs := settings.warm_up_epochs:
            optimizer = torch.optim.AdamW(self.network.parameters(), settings.warm_up_learning_rate)
            warm_up_scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(
                optimizer, warm_up_epochs
            )
            fit_network(
                self.network,
                optimizer,
                compute_loss,
                self._cache_encoder_states(
                    self._apply_text_only_dropout(train_chunks), device, progress
                ),
                [],
                epochs=warm_up_epochs,
                patience=warm_up_epochs,
                batch_size=settings.batch_size,
                progress=lambda step: progress(replace(step, stage="Warming up")),
                after_epoch=lambda _: warm_up_scheduler.step(),
            )
        optimizer = torch.optim.AdamW(self._trainable_modules.parameters(), settings.learning_rate)
        scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, settings.gamma)
        self.best_epoch = fit_network(
            self._trainable_modules,
            optimizer,
            compute_loss,
            train_chunks,
            validation_chunks,
            epochs=settings.epochs,
            patience=settings.patience,
            batch_size=settings.batch_size,
            progress=progress,
            after_epoch=lambda _: scheduler.step(),
        )

    def predict(self, examples: Sequence[Example]) -> list[Floats]:
        chunks_by_example = [build_chunks(example.features, self.settings) for example in examples]
        chunks = [chunk for example in chunks_by_example for chunk in example]
        with use_deterministic_torch(self._runtime, 0) as device:
            chunk_batches = batched(chunks, self.settings.batch_size, strict=False)
            scores = [
                row for batch_chunks in chunk_batches for row in self.score(batch_chunks, device)[0]
            ]
        ends = np.cumsum([len(example) for example in chunks_by_example], dtype=int)
        return np.split(np.array(scores), ends)[:-1]

    def score(self, chunks: Sequence[Tokens], device: torch.device) -> tuple[Floats, Floats | None]:
        """Return one batch's probabilities, and its gesture-to-text attention or None."""
        self._to_device(device)
        with torch.no_grad():
            logits, attention = self.network(self.build_batch(chunks, device), self.roberta)
        weights = None if attention is None else attention.cpu().numpy()
        return logits.softmax(dim=1).cpu().numpy(), weights

    def build_batch(self, chunks: Sequence[Tokens], device: torch.device) -> Batch:
        return Batch(
            [self._build_chunk(tokens) for tokens in chunks], self.tokenizer.embedding_table, device
        )

    def _build_chunk(self, tokens: Tokens, label: int = 0) -> Chunk:
        return Chunk(
            tokens, ChunkText.from_forms(tokens.forms, self.keywords, self.tokenizer), label
        )

    def _build_labeled_chunks(self, examples: Sequence[Example]) -> list[Chunk]:
        return [
            self._build_chunk(tokens, example.label)
            for example in examples
            for tokens in build_chunks(example.features, self.settings)
        ]

    def _compute_class_weights(self, chunks: Sequence[Chunk]) -> Tensor:
        """With `balance_classes`, give every class the same total weight."""
        if not self.settings.balance_classes:
            return torch.ones(len(CLASSES))
        labels = torch.tensor([chunk.label for chunk in chunks])
        counts = torch.bincount(labels, minlength=len(CLASSES))
        return torch.where(counts > 0, len(chunks) / (counts.count_nonzero() * counts), 1.0)

    def _apply_text_only_dropout(self, chunks: Sequence[Chunk]) -> Sequence[Chunk]:
        """Strip the signals and pauses from random chunks, to imitate typed transcripts.

        Otherwise the model would interpret every typed transcript as speech with no hesitation.
        """
        if not (self.settings.pauses and "text" in self.network.modalities):
            return chunks
        selection_mask = torch.rand(len(chunks)) < self.settings.modality_dropout**2
        return [
            self._build_chunk(chunk.tokens.select_modalities(["text"]) or chunk.tokens, chunk.label)
            if is_selected
            else chunk
            for chunk, is_selected in zip(chunks, selection_mask, strict=True)
        ]

    def _to_device(self, device: torch.device) -> None:
        self.network.to(device)
        self.roberta.to(device)

    def _fit_standardization(self, chunks: Sequence[Chunk]) -> None:
        """Set each signal's mean and standard deviation from the training chunks."""
        if not self.network.graph:
            return
        for name, encoder in self.network.graph.signals.items():
            signals = [chunk.tokens.signals[name] for chunk in chunks]
            rows = np.concatenate([signal.values[signal.present] for signal in signals])
            encoder.fit_standardization(torch.from_numpy(rows))

    def _cache_encoder_states(
        self, chunks: Sequence[Chunk], device: torch.device, progress: ProgressCallback
    ) -> list[Chunk]:
        """Run RoBERTa once on the unmodified embeddings, and keep its output for the warm-up."""
        if "text" not in self.network.modalities:
            return list(chunks)
        cached_chunks = []
        sorted_chunks = sorted(chunks, key=lambda chunk: len(chunk.text.subword_ids))
        for batch_chunks in batched(sorted_chunks, self.settings.batch_size, strict=False):
            batch = Batch(batch_chunks, self.tokenizer.embedding_table, device)
            with torch.no_grad():
                states = self.roberta(
                    batch.embeddings, batch.attention_mask, self.settings.bfloat16
                )
            for chunk, rows in zip(batch_chunks, states.cpu().numpy(), strict=True):
                cached_chunks.append(replace(chunk, states=rows[: len(chunk.text.subword_ids)]))
            progress(Progress("Encoding text", len(cached_chunks), len(chunks)))
        return cached_chunks


def _load_frozen_roberta(_: Runtime, directory: Path) -> Roberta:
    return Roberta(directory, trainable=False)
