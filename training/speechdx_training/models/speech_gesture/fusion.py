"""The Multimodal Transformer (MulT), and the simpler fusion methods of the ablations."""

from collections.abc import Mapping
from typing import cast

import torch
from torch import Tensor, nn

from speechdx_training.models.speech_gesture.settings import SpeechGestureSettings

# Added to the attention logit of an absent token.
MASK_LOGIT = -1e4


class Block(nn.Module):
    """One pre-norm Transformer layer. Attention adds nothing if the whole source is absent."""

    def __init__(self, width: int, settings: SpeechGestureSettings) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.attention = nn.MultiheadAttention(width, settings.fusion_heads, batch_first=True)
        self.feed_norm = nn.LayerNorm(width)
        self.widen = nn.Linear(width, 4 * width)
        self.narrow = nn.Linear(4 * width, width)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, rows: Tensor, source: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        query, key = self.attention_norm(rows), self.attention_norm(source)
        attended, weights = self.attention(query, key, key, key_padding_mask=~present * MASK_LOGIT)
        rows = rows + self.dropout(attended) * present.any(dim=1)[:, None, None]
        hidden = self.widen(self.feed_norm(rows)).relu()
        return rows + self.dropout(self.narrow(hidden)), weights


class Transformer(nn.Module):
    def __init__(self, width: int, settings: SpeechGestureSettings) -> None:
        super().__init__()
        blocks = [Block(width, settings) for _ in range(settings.fusion_layers)]
        self.blocks = cast(list[Block], nn.ModuleList(blocks))
        self.norm = nn.LayerNorm(width)

    def forward(
        self, rows: Tensor, source: Tensor | None, present: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Attend to `source`, or to `rows` if it is None. Also returns the last attention map."""
        for block in self.blocks:
            rows, weights = block(rows, rows if source is None else source, present)
        return self.norm(rows), weights


class Fusion(nn.Module):
    """Fuses each modality's [chunks, tokens, width] states into [chunks, `self.width`]."""

    positions: Tensor

    def __init__(self, widths: Mapping[str, int], settings: SpeechGestureSettings) -> None:
        super().__init__()
        self.kind = settings.fusion
        fusion_width = settings.fusion_width
        inputs = {name: nn.Linear(width, fusion_width) for name, width in widths.items()}
        self.inputs = cast(dict[str, nn.Linear], nn.ModuleDict(inputs))
        self.register_buffer(
            "positions",
            _build_positional_encoding(settings.chunk_tokens, fusion_width),
            persistent=False,
        )
        self.crossing = cast(dict[str, Transformer], nn.ModuleDict())
        self.merging = cast(dict[str, Transformer], nn.ModuleDict())
        self.width = fusion_width * len(widths) if self.kind == "concat" else fusion_width
        if self.kind == "mult":
            merged_width = fusion_width * max(1, len(widths) - 1)
            self.width = merged_width * len(widths)
            for target in widths:
                self.merging[target] = Transformer(merged_width, settings)
                for source in self.list_sources(target):
                    self.crossing[f"{source}_to_{target}"] = Transformer(fusion_width, settings)

    def list_sources(self, target: str) -> list[str]:
        """Return the modalities that `target` attends to."""
        return [name for name in self.inputs if name != target]

    def forward(
        self, states: Mapping[str, Tensor], present: Mapping[str, Tensor]
    ) -> tuple[Tensor, Tensor | None]:
        """Return the fused vectors, and any [chunks, tokens, tokens] gesture-to-text attention."""
        streams = {name: projection(states[name]) for name, projection in self.inputs.items()}
        attention = None
        if self.kind == "mult":
            streams, attention = self._apply_mult_fusion(streams, present)
        means = [_compute_masked_mean(rows, present[name]) for name, rows in streams.items()]
        if self.kind == "add":
            return torch.stack(means).sum(dim=0), attention
        if self.kind == "multiply":
            is_absent = torch.stack([~present[name].any(dim=1, keepdim=True) for name in streams])
            # An absent modality's mean is 0. Adding 1 to it leaves the product unchanged.
            return (torch.stack(means) + is_absent.float()).prod(dim=0), attention
        return torch.cat(means, dim=1), attention

    def _apply_mult_fusion(
        self, streams: Mapping[str, Tensor], present: Mapping[str, Tensor]
    ) -> tuple[dict[str, Tensor], Tensor | None]:
        """MulT: each modality cross-attends to every other, then self-attends over the results."""
        # As in MulT, scale by sqrt(width) so that the positional encoding does not dominate.
        with_positions = {
            name: rows * rows.shape[2] ** 0.5 + self.positions[: rows.shape[1]]
            for name, rows in streams.items()
        }
        merged, weights = {}, {}
        for target, rows in with_positions.items():
            cross_states = []
            for source in self.list_sources(target):
                route = f"{source}_to_{target}"
                states, weights[route] = self.crossing[route](
                    rows, with_positions[source], present[source]
                )
                cross_states.append(states)
            concatenated = torch.cat(cross_states or [rows], dim=2)
            merged[target], _ = self.merging[target](concatenated, None, present[target])
        return merged, weights.get("gesture_to_text")


def _compute_masked_mean(rows: Tensor, present: Tensor) -> Tensor:
    weights = present[..., None]
    return (rows * weights).sum(dim=1) / weights.sum(dim=1).clamp(min=1)


def _build_positional_encoding(length: int, width: int) -> Tensor:
    angles = torch.arange(length)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
    return torch.cat([angles.sin(), angles.cos()], dim=1)
