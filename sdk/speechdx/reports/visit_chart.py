"""SVG geometry for the chart of a task's main measure over a patient's visits."""

import math
from dataclasses import dataclass, replace
from datetime import datetime

from speechdx.reports.formatting import format_number
from speechdx.reports.visit_table import get_main_measure_key
from speechdx.tasks.registry import get_task
from speechdx.types.comparison import Comparison, find_quality_notice
from speechdx.types.result import Measure, Reference, Result

WIDTH, HEIGHT = 720, 190
_MARGIN = 40
# The minimum distance between date labels.
_DATE_WIDTH = 72
# The size of a value label's character, and the radius of a marker with its stroke.
_CHARACTER_WIDTH, _CHARACTER_HEIGHT, _MARKER_RADIUS = 9, 16, 5.5
# The vertical distance from a marker to the center of its value label.
_LABEL_OFFSET = 15


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    visit: Result
    value: float
    reference: Reference | None
    """The range that this visit was ranked against. None if it has no finding."""
    reference_band: tuple[float, float] | None
    """The top and bottom y positions of `reference`."""
    has_date_label: bool
    value_label_y: float | None = None
    """The center of the value label. None if it would overlap another label or a marker."""

    @property
    def is_uncertain(self) -> bool:
        return (
            self.visit.transcript.origin == "automatic"
            or find_quality_notice(self.visit) is not None
        )


@dataclass(frozen=True)
class Chart:
    label: str
    points: list[Point]
    ticks: list[tuple[float, int]]
    """(y, value) pairs."""
    reliable_change_lines: list[float]
    """The y positions at which a change from the first visit becomes reliable."""


def compute_axis_maximum(measures: list[Measure]) -> int:
    """Return a checklist's length, or else the next multiple of 10 above all values and ranges."""
    if measures[0].unit == f"of {len(measures[0].items)}":
        return len(measures[0].items)
    upper_values = (
        max(measure.value, measure.reference.high if measure.reference else 0)
        for measure in measures
    )
    return 10 * (math.floor(max(upper_values) / 10) + 1)


def build_chart(comparison: Comparison) -> Chart | None:
    key = get_main_measure_key(comparison)
    if not (visits := [visit for visit in comparison.scored_visits if key in visit.measures]):
        return None
    axis_maximum = compute_axis_maximum([visit.measures[key] for visit in visits])

    def to_y(value: float) -> float:
        return round(HEIGHT * (1 - min(max(value / axis_maximum, 0), 1)), 1)

    points: list[Point] = []
    x_positions, last_label_x = _compute_x_positions(visits), -math.inf
    for x, visit in zip(x_positions, visits, strict=True):
        has_room = min(x - last_label_x, x_positions[-1] - x) >= _DATE_WIDTH
        if has_date_label := has_room or visit is visits[-1]:
            last_label_x = x
        value = visit.measures[key].value
        reference = visit.measures[key].reference if visit.finding else None
        band = (to_y(reference.high), to_y(reference.low)) if reference else None
        points.append(Point(x, to_y(value), visit, value, reference, band, has_date_label))
    change_limits = []
    if (change := comparison.changes.get(key)) and change.least_reliable:
        baseline = points[0].value
        fall, rise = get_task(comparison.task).reliable_change[key](baseline)
        change_limits = [baseline + sign * size for sign, size in ((1, rise), (-1, fall)) if size]
    return Chart(
        label=visits[0].measures[key].label,
        points=_position_value_labels(points),
        ticks=[(to_y(value), value) for value in (0, axis_maximum // 2, axis_maximum)],
        reliable_change_lines=[
            to_y(limit) for limit in change_limits if 0 <= limit <= axis_maximum
        ],
    )


def _compute_x_positions(visits: list[Result]) -> list[float]:
    """Space the visits by date. Visits on the same day have the same position."""
    days = [datetime.fromisoformat(visit.date).toordinal() for visit in visits]
    if days[0] == days[-1]:
        return [WIDTH / 2] * len(days)
    scale = (WIDTH - 2 * _MARGIN) / (days[-1] - days[0])
    return [round(_MARGIN + scale * (day - days[0]), 1) for day in days]


def _position_value_labels(points: list[Point]) -> list[Point]:
    """Set each `value_label_y` to a free position. The last and first points have priority."""
    # Each box is (center x, center y, half width, half height).
    boxes = [(point.x, point.y, _MARKER_RADIUS, _MARKER_RADIUS) for point in points]
    labeled_points, half_height = list(points), _CHARACTER_HEIGHT / 2
    for index in (len(points) - 1, *range(len(points) - 1)):
        point = points[index]
        half_width = len(format_number(point.value)) * _CHARACTER_WIDTH / 2
        # Prefer the side that faces away from the line to the adjacent points.
        is_local_minimum = point.y >= max(
            other.y for other in points[max(index - 1, 0) : index + 2]
        )
        offset = _LABEL_OFFSET if is_local_minimum else -_LABEL_OFFSET
        for label_y in (point.y + offset, point.y - offset):
            if label_y + half_height <= HEIGHT and all(
                abs(x - point.x) >= x_extent + half_width
                or abs(y - label_y) >= y_extent + half_height
                for x, y, x_extent, y_extent in boxes
            ):
                boxes.append((point.x, label_y, half_width, half_height))
                labeled_points[index] = replace(point, value_label_y=round(label_y, 1))
                break
    return labeled_points
