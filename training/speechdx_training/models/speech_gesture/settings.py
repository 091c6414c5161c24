"""The speech-gesture model's hyperparameters. Defaults follow the paper where it states one."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from speechdx.model_store.catalog import ROBERTA
from speechdx_training.fit.settings import Settings

NodeAggregator = Literal["bilstm", "lstm", "mean", "pool"]
Modalities = Literal["text+audio+gesture", "text+gesture", "text+audio", "text", "audio", "gesture"]


class SpeechGestureSettings(Settings, frozen=True):
    encoder: str = ROBERTA
    fine_tune: bool = True
    modalities: Modalities = "text+audio+gesture"
    modality_dropout: float = Field(0.3, ge=0, lt=1)
    # At up to 8 subwords per token, 60 tokens still fit RoBERTa's 512 positions.
    chunk_tokens: int = Field(50, ge=1, le=60)
    share_tail: bool = True
    frame_rate: PositiveFloat | None = None
    # The presets enable these three. They default to off for runs in the 0.1.0 format.
    pauses: bool = False
    as_spoken: bool = False
    balance_classes: bool = False

    keywords: NonNegativeInt = 150
    hidden: int = Field(768, gt=0, multiple_of=2)
    lstm_layers: PositiveInt = 2
    graph_layers: NonNegativeInt = 2
    node_aggregator: NodeAggregator = "bilstm"
    relation_aggregator: Literal["min", "max", "mean", "sum"] = "min"
    update_embeddings: bool = True

    fusion: Literal["mult", "concat", "multiply", "add"] = "mult"
    fusion_width: int = Field(128, gt=0, multiple_of=2)
    fusion_layers: PositiveInt = 2
    fusion_heads: PositiveInt = 4
    dropout: float = Field(0.1, ge=0, lt=1)

    learning_rate: PositiveFloat = 1e-5
    gamma: float = Field(0.999, gt=0, le=1)
    batch_size: PositiveInt = 32
    epochs: PositiveInt = 50
    patience: PositiveInt = 7
    warm_up_epochs: NonNegativeInt = 0
    warm_up_learning_rate: PositiveFloat = 1e-3
    bfloat16: bool = False

    @model_validator(mode="after")
    def _validate_fusion_width(self) -> Self:
        if self.fusion_width % self.fusion_heads:
            raise ValueError("fusion_width must be a multiple of fusion_heads")
        return self

    @property
    def allowed_modalities(self) -> list[str]:
        return self.modalities.split("+")
