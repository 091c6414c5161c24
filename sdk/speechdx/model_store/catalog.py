"""Every pretrained model: its pinned source, and the function that converts it without torch."""

from dataclasses import dataclass

from speechdx.model_store.sources import CondaPackage, HubFiles, Source, WheelFiles

VAD = "silero-vad"
BERT = "bert-base-uncased"
ROBERTA = "roberta-base"
MULTILINGUAL_BERT = "bert-base-multilingual-cased"
ENGLISH_PARSER = "en_core_web_sm"
PORTUGUESE_PARSER = "pt_core_news_md"
SPANISH_PARSER = "es_core_news_md"
POSE = "mediapipe-pose"
SPEAKER_ENCODER = "resemblyzer"
SPEAKER_SEGMENTATION = "pyannote-segmentation"
ALIGNER = "wav2vec2-base-960h"


@dataclass(frozen=True)
class PretrainedModel:
    """A catalog entry: the model's source, and the converter that writes its store directory."""

    source: Source
    converter: str | None = None
    """A module with `convert(source, target)`; a leading dot makes it relative to `convert/`. It is
    imported lazily, as screening does not need its libraries. With None, the files are copied."""
    version: int = 1
    """Increment when the source or the converter's output changes. `setup` then reinstalls it."""
    min_usable_version: int = 1
    """Set to `version` if older versions give incorrect results. Lower ones are never loaded."""


def _make_spacy_entry(name: str, package_sha256: str) -> dict[str, PretrainedModel]:
    source = CondaPackage(f"spacy-model-{name}-3.8.0-pyhd8ed1ab_0.conda", package_sha256)
    return {name: PretrainedModel(source, ".spacy_model")}


# `asr.registry` adds the models of each recognition backend.
CATALOG: dict[str, PretrainedModel] = {
    VAD: PretrainedModel(
        WheelFiles(
            "silero-vad==6.3",
            "4ac390372ab796e13051684f3f61bb87e2ee49ed947626285f4d55a19e6a3b90",
            ("silero_vad/data/silero_vad_16k_sequence.onnx",),
        ),
        ".vad",
    ),
    SPEAKER_ENCODER: PretrainedModel(
        WheelFiles(
            "Resemblyzer==0.1.4",
            "8f12eb2f1a9982d32e8db7856de754709b59c93a77bcf0ff536584b619a9dd1f",
            ("resemblyzer/pretrained.pt",),
        ),
        ".speaker_encoder",
    ),
    SPEAKER_SEGMENTATION: PretrainedModel(
        HubFiles(
            "onnx-community/pyannote-segmentation-3.0",
            "733a93b6473d019a773298e08cefa686894b1854",
            "057ee564753071c0b09b5b611648b50ac188d50846bff5f01e9f7bbf1591ea25",
            files=(),
            weights="onnx/model.onnx",
        ),
        ".speaker_segmentation",
    ),
    ALIGNER: PretrainedModel(
        HubFiles(
            "facebook/wav2vec2-base-960h",
            "22aad52d435eb6dbaf354bdad9b0da84ce7d6156",
            "8aa76ab2243c81747a1f832954586bc566090c83a0ac167df6f31f0fa917d74a",
            ("config.json", "vocab.json"),
        ),
        ".wav2vec2",
    ),
    BERT: PretrainedModel(
        HubFiles(
            "google-bert/bert-base-uncased",
            "86b5e0934494bd15c9632b12f734a8a67f723594",
            "68d45e234eb4a928074dfd868cead0219ab85354cc53d20e772753c6bb9169d3",
        ),
        ".text_encoder",
    ),
    ROBERTA: PretrainedModel(
        HubFiles(
            "FacebookAI/roberta-base",
            "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
            "5bde1d28afb363d0103324efeb5afc8b2b397fe5e04beabb9b1ef355255ade81",
        ),
        ".text_encoder",
    ),
    MULTILINGUAL_BERT: PretrainedModel(
        HubFiles(
            "google-bert/bert-base-multilingual-cased",
            "3f076fdb1ab68d5b2880cb87a0886f315b8146f8",
            "876f584f15ebf14887dec17539c114bb99a032e96b9e72507a51c41e205337fc",
        ),
        ".text_encoder",
    ),
    **_make_spacy_entry(
        ENGLISH_PARSER, "27649bd0e680285e186c71d8e3e7ac393a6ead2b857b5fb45e391579280e4121"
    ),
    **_make_spacy_entry(
        PORTUGUESE_PARSER, "deb8baca04613fa8492d3219fc59217801355dc63aa5f3b6f7bb5b635cee6569"
    ),
    **_make_spacy_entry(
        SPANISH_PARSER, "d9326356f53a8dc9c140d7475989ccf737dc1e66748ad22fe51ea8f64fa26037"
    ),
    POSE: PretrainedModel(
        WheelFiles(
            "mediapipe==0.10.21",
            "956eb1ebc275c629e61b085b2cab89c3a5b9e93bad1bb107348d98dafb5a4bb5",
            (
                "mediapipe/modules/pose_detection/pose_detection.tflite",
                "mediapipe/modules/pose_landmark/pose_landmark_full.tflite",
            ),
        ),
        ".pose",
    ),
}
