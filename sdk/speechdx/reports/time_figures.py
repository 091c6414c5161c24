"""SVG geometry for the figures with a time axis: the speech timeline and the gesture trace."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from speechdx.measures.pauses import Timeline, is_long_pause
from speechdx.reports.formatting import format_clock
from speechdx.types.audio import Audio
from speechdx.types.speech import PoseTrack
from speechdx.types.transcript import Span

WIDTH = 700
TRACE_HEIGHT = 120

_ROW_SECONDS = 90
_MAX_ROWS = 10
_MAX_TICKS = 10
_TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300)
# MediaPipe's landmark numbers.
_WRISTS = {"left": 15, "right": 16}
_MIN_VISIBILITY = 0.5
_MAX_TRACE_POINTS = 2 * WIDTH
# In shoulder widths below the shoulders: from above the head to the lap.
_TRACE_TOP, _TRACE_BOTTOM = -1.0, 2.0


@dataclass(frozen=True)
class Block:
    kind: str
    x: float
    width: float
    span: Span


@dataclass(frozen=True)
class Strip:
    blocks: list[Block]
    ticks: list[tuple[float, str]]


@dataclass(frozen=True)
class GestureTrace:
    """`paths` are SVG path data, one for each hand that was seen."""

    paths: dict[str, str]
    shoulders: float
    strip: Strip


def build_timeline_strips(timeline: Timeline, audio: Audio | None) -> list[Strip]:
    """The timeline of speech, pauses and examiner's turns, wrapped into rows of equal length."""
    spans_by_kind = _group_spans_by_kind(timeline)
    spans = [span for group in spans_by_kind.values() for span in group]
    if not any(span.duration > 0 for span in spans):
        return []
    if audio:
        spans.append(Span(audio.start, audio.start + audio.duration))
    start, end = min(span.start for span in spans), max(span.end for span in spans)
    row_count = min(math.ceil((end - start) / _ROW_SECONDS), _MAX_ROWS)
    row_seconds = (end - start) / row_count
    return [
        _build_strip(
            spans_by_kind, Span(start + row * row_seconds, start + (row + 1) * row_seconds)
        )
        for row in range(row_count)
    ]


def build_gesture_trace(pose: PoseTrack, timeline: Timeline) -> GestureTrace | None:
    """Trace the height of each wrist, with gaps where it was not visible."""
    if len(pose.times) < 2:
        return None
    full_span = Span(float(pose.times[0]), float(pose.times[-1]))
    sampled_frames = slice(None, None, math.ceil(len(pose.times) / _MAX_TRACE_POINTS))
    xs = (pose.times[sampled_frames] - full_span.start) / full_span.duration * WIDTH
    paths = {}
    for hand, wrist in _WRISTS.items():
        is_visible = (pose.seen & (pose.visibility[:, wrist] >= _MIN_VISIBILITY))[sampled_frames]
        ys = np.interp(
            pose.landmarks[sampled_frames, wrist, 1], (_TRACE_TOP, _TRACE_BOTTOM), (0, TRACE_HEIGHT)
        )
        if is_visible.any():
            # Draw a line (L) from the previous point, or move (M) across a gap.
            paths[hand] = "".join(
                f"{'L' if index and is_visible[index - 1] else 'M'}{xs[index]:.1f} {ys[index]:.1f}"
                for index in np.flatnonzero(is_visible)
            )
    shoulders = TRACE_HEIGHT * _TRACE_TOP / (_TRACE_TOP - _TRACE_BOTTOM)
    return (
        GestureTrace(paths, shoulders, _build_strip(_group_spans_by_kind(timeline), full_span))
        if paths
        else None
    )


def _group_spans_by_kind(timeline: Timeline) -> dict[str, Sequence[Span]]:
    return {
        "speech": timeline.speech or timeline.turns,
        "pause": [pause for pause in timeline.pauses if not is_long_pause(pause)],
        "long-pause": [pause for pause in timeline.pauses if is_long_pause(pause)],
        "examiner": timeline.examiner,
    }


def _build_strip(spans_by_kind: dict[str, Sequence[Span]], visible_span: Span) -> Strip:
    """Build one row: the spans clipped to `visible_span`, and the axis ticks."""

    def to_x(time: float) -> float:
        return round((time - visible_span.start) / visible_span.duration * WIDTH, 1)

    blocks = [
        Block(
            kind,
            to_x(max(span.start, visible_span.start)),
            to_x(visible_span.start + overlap),
            span,
        )
        for kind, spans in spans_by_kind.items()
        for span in spans
        if (overlap := span.compute_overlap(visible_span)) > 0
    ]
    min_step = visible_span.duration / _MAX_TICKS
    step = next((step for step in _TICK_SECONDS if step >= min_step), math.ceil(min_step / 60) * 60)
    ticks = range(math.ceil(visible_span.start / step) * step, int(visible_span.end) + 1, step)
    return Strip(blocks, [(to_x(time), format_clock(time)) for time in ticks])
