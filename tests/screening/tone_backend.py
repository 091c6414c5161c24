"""A complete recognition backend: it declares its files, and wraps the fake recognizer."""

from fakes import VOCABULARY, FakeRecognizer
from speechdx.asr.base import AsrBackend
from speechdx.model_store.catalog import PretrainedModel
from speechdx.types.provenance import Stage


class VocabularySource:
    def download(self, directory, progress, policy):
        (directory / "vocabulary.txt").write_text(" ".join(VOCABULARY))


class ToneBackend(AsrBackend):
    models = {"tones": PretrainedModel(VocabularySource())}  # noqa: RUF012
    languages = ("en",)

    def load_recognizer(self, runtime, settings, language, expected_answers):
        vocabulary_path = runtime.store.get_directory(settings.model) / "vocabulary.txt"
        recognizer = FakeRecognizer(vocabulary_path.read_text().split())
        recognizer.stage = Stage("transcription", settings.model)
        return recognizer
