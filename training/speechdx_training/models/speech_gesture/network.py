"""The full model: graph encoder, gesture-aware RoBERTa, fusion and the two-layer head."""

from collections.abc import Sequence

from torch import Tensor, nn

from speechdx_training.models.speech_gesture.batch import Batch
from speechdx_training.models.speech_gesture.fusion import Fusion
from speechdx_training.models.speech_gesture.graph_encoder import GraphEncoder
from speechdx_training.models.speech_gesture.roberta import Roberta
from speechdx_training.models.speech_gesture.settings import SpeechGestureSettings


class SpeechGesture(nn.Module):
    """The network without RoBERTa, which `forward` takes so that fits can share a frozen one."""

    def __init__(
        self,
        modalities: Sequence[str],
        text_width: int,
        class_count: int,
        settings: SpeechGestureSettings,
    ) -> None:
        super().__init__()
        self.modalities = tuple(modalities)
        self._bfloat16 = settings.bfloat16
        signals = [name for name in modalities if name != "text"]
        self.graph = GraphEncoder(signals, text_width, settings) if signals else None
        widths = {name: text_width if name == "text" else settings.hidden for name in modalities}
        self.fusion = Fusion(widths, settings)
        self.to_text_width = nn.Linear(self.fusion.width, text_width)
        self.dropout = nn.Dropout(settings.dropout)
        self.hidden = nn.Linear(text_width, settings.hidden)
        self.output = nn.Linear(settings.hidden, class_count)

    def forward(self, batch: Batch, roberta: Roberta) -> tuple[Tensor, Tensor | None]:
        """Return [chunks, classes] logits, and the gesture-to-text attention or None."""
        streams: dict[str, Tensor] = {}
        updates = None
        if self.graph:
            streams, updates = self.graph(batch)
        cls_state: Tensor | float = 0.0
        if "text" in self.modalities:
            states = (
                self._encode_text(batch, updates, roberta) if batch.states is None else batch.states
            )
            streams["text"] = self.dropout(batch.pooling @ states)
            cls_state = states[:, 0]
        fused, attention = self.fusion(streams, batch.present)
        hidden = self.hidden(self.to_text_width(fused) + cls_state).relu()
        return self.output(self.dropout(hidden)), attention

    def _encode_text(self, batch: Batch, updates: Tensor | None, roberta: Roberta) -> Tensor:
        """Run RoBERTa, with each token's update added to the embeddings of all its subwords."""
        embeddings = batch.embeddings
        if updates is not None:
            embeddings = embeddings + (batch.pooling > 0).float().mT @ updates
        states: Tensor = roberta(embeddings, batch.attention_mask, self._bfloat16 and self.training)
        return states
