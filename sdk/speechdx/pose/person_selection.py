"""Selects one person in a video, and distinguishes them from other people by position."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median

from speechdx.io.media.video import RgbFrame
from speechdx.pose.estimator import Body, PoseEstimator
from speechdx.types.notice import Notice

# The minimum distance between the centers of two adjacent people, in shoulder widths.
_MIN_SEPARATION = 0.9
# A body that is this many times larger or smaller is another person, at a different depth.
_MAX_SIZE_RATIO = 1.7
# In frame widths. The only person in view is rejected if further than this from `side`.
_MAX_DISTANCE_FROM_SIDE = 0.6


@dataclass(frozen=True)
class Position:
    """The midpoint and width of a person's shoulders, in frame widths."""

    x: float
    width: float

    @classmethod
    def from_body(cls, body: Body) -> Position:
        return cls(float(body.center[0]), body.shoulder_width)

    def matches(self, other: Position) -> bool:
        """Whether `other` is close enough, in position and size, to be the same person."""
        smaller, larger = sorted((self.width, other.width))
        return not self.is_beside(other) and larger < _MAX_SIZE_RATIO * smaller

    def is_beside(self, other: Position) -> bool:
        return abs(self.x - other.x) >= _MIN_SEPARATION * self.width


@dataclass(frozen=True)
class _Cluster:
    """One person's detections: median position, frames, and count of frames facing the camera."""

    position: Position
    frame_indices: frozenset[int]
    facing_count: int


class TargetTracker:
    """Verifies that MediaPipe is still tracking the selected person.

    A body must match the target's median or last position, and be no closer to another person's.
    """

    def __init__(self, target_position: Position, other_positions: Sequence[Position]) -> None:
        self._target_position = self._last_position = target_position
        self._other_positions = other_positions
        self._rejected_positions: list[Position] = []
        self._is_lost = True

    def accept_body(self, body: Body | None) -> bool:
        self._is_lost = True
        if body is None:
            return False
        position = Position.from_body(body)
        if not (self._target_position.matches(position) or self._last_position.matches(position)):
            self._rejected_positions = [position]
            return False
        target_distance = abs(position.x - self._target_position.x)
        if any(
            abs(position.x - other.x) < target_distance and other.matches(position)
            for other in self._other_positions
        ):
            return False
        self._last_position = position
        self._is_lost = False
        self._rejected_positions = []
        return body.is_facing

    def mask_other_people(self, frame: RgbFrame) -> RgbFrame:
        """While the target is lost, mask other people so that MediaPipe cannot lock onto them."""
        if not self._is_lost:
            return frame
        adjacent_positions = filter(
            self._target_position.is_beside, [*self._other_positions, *self._rejected_positions]
        )
        boundaries = [(self._target_position.x + other.x) / 2 for other in adjacent_positions]
        return _mask_bands(
            frame, [(0, x) if x < self._target_position.x else (x, 1) for x in boundaries]
        )


def detect_people(estimator: PoseEstimator, frame: RgbFrame) -> list[Body]:
    """Detect twice, the second time with the first detections masked.

    The detector misses a small figure beside a large one.
    """
    if not (bodies := estimator.detect_bodies(frame)):
        return []
    positions = [Position.from_body(body) for body in bodies]
    bands = [(p.x - 0.6 * p.width, p.x + 0.6 * p.width) for p in positions]
    additional_bodies = estimator.detect_bodies(_mask_bands(frame, bands))
    return bodies + [
        body
        for body in additional_bodies
        if all(position.is_beside(Position.from_body(body)) for position in positions)
    ]


def select_person(
    detections: Sequence[Sequence[Body]], side: str | None
) -> tuple[TargetTracker | None, list[Notice]]:
    """`detections` has the bodies in each of a few frames sampled from across the recording."""
    clusters = sorted(_cluster_detections(detections), key=lambda cluster: cluster.position.x)
    if not any(cluster.facing_count for cluster in clusters):
        return None, []
    # The camera is aimed at the patient, who then faces it the most and is the largest.
    target = max(clusters, key=lambda cluster: cluster.facing_count * cluster.position.width)
    if side:
        # Prefer people who are detected in at least a third as many frames as the default target.
        frequent_clusters = [
            cluster
            for cluster in clusters
            if 3 * len(cluster.frame_indices) >= len(target.frame_indices)
        ]
        candidates = frequent_clusters if len(frequent_clusters) > 1 else clusters
        target = candidates[0 if side == "left" else -1]
        distance_from_side = target.position.x if side == "left" else 1 - target.position.x
        if len(clusters) == 1 and distance_from_side > _MAX_DISTANCE_FROM_SIDE:
            return None, []
    # Clusters that never share a frame may be one person, before and after moving.
    other_positions = [
        cluster.position
        for cluster in clusters
        if cluster != target and cluster.frame_indices & target.frame_indices
    ]
    notices = (
        [_build_several_people_notice(target.position, other_positions, side)]
        if other_positions
        else []
    )
    return TargetTracker(target.position, other_positions), notices


def _cluster_detections(detections: Sequence[Sequence[Body]]) -> list[_Cluster]:
    """Cluster the bodies of all frames by position and size."""
    groups: list[list[tuple[int, Body]]] = []
    for frame_index, bodies in enumerate(detections):
        for body in bodies:
            for group in groups:
                if _compute_median_position(group).matches(Position.from_body(body)):
                    group.append((frame_index, body))
                    break
            else:
                groups.append([(frame_index, body)])
    return [
        _Cluster(
            _compute_median_position(group),
            frozenset(frame_index for frame_index, _ in group),
            len({frame_index for frame_index, body in group if body.is_facing}),
        )
        for group in groups
    ]


def _compute_median_position(group: Sequence[tuple[int, Body]]) -> Position:
    positions = [Position.from_body(body) for _, body in group]
    return Position(
        median(position.x for position in positions),
        median(position.width for position in positions),
    )


def _mask_bands(frame: RgbFrame, bands: Iterable[tuple[float, float]]) -> RgbFrame:
    """Return a copy with each band, a range of x in frame widths, set to black."""
    pixels = frame.pixels.copy()
    for band in bands:
        left, right = (max(0, round(x * pixels.shape[1])) for x in band)
        pixels[:, left:right] = 0
    return replace(frame, pixels=pixels)


def _build_several_people_notice(
    target: Position, other_positions: Sequence[Position], side: str | None
) -> Notice:
    left_count = sum(other.x < target.x for other in other_positions)
    if left_count == len(other_positions):
        location = "on the right"
    elif left_count == 0:
        location = "on the left"
    else:
        location = "in the middle"
    message = f"More than one person is in view. Gestures are those of the one {location}"
    advice = "" if side else " If that is not the patient, choose with `person`: left or right."
    return Notice("several_people", f"{message} of the picture.{advice}")
