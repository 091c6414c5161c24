"""The result types of `compare`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

from speechdx.types.notice import Notice, ReasonCode
from speechdx.types.result import DISCLAIMER, Number, Result
from speechdx.types.serialization import to_json_values


@dataclass(frozen=True)
class Change:
    """One measure, from an earlier visit to a later one."""

    change: Number
    reliable: bool | None
    """Whether it reaches the published reliable change. None if no such threshold applies."""
    least_reliable: Number | None = None
    """The smallest reliable change in the direction of `change`. Zero counts as a rise."""
    lost: tuple[str, ...] = ()
    gained: tuple[str, ...] = ()
    """`lost` and `gained` are checklist items. Items that the examiner cued are in neither."""


@dataclass(frozen=True)
class Comparison:
    """One patient's visits for one task."""

    visits: tuple[Result, ...]
    """In date order, including those that were not scored."""
    changes: Mapping[str, Change]
    """From the first scored visit to the last, by key, for each measure that both have."""
    summary: str
    """The change in the task's main measure, in plain words."""
    warnings: tuple[Notice, ...]
    changes_since_previous: Mapping[str, Change] = field(default_factory=dict)
    """As `changes`, between the last two scored visits."""

    @property
    def scored_visits(self) -> tuple[Result, ...]:
        return tuple(filter(is_scored, self.visits))

    @property
    def task(self) -> str:
        return self.visits[0].task

    @property
    def patient_id(self) -> str | None:
        return next((visit.patient_id for visit in self.visits if visit.patient_id), None)

    def to_dict(self) -> dict[str, Any]:
        """Return JSON-compatible values, with each visit as a complete result."""
        return {
            "patient_id": self.patient_id,
            "task": self.task,
            "summary": self.summary,
            "warnings": [to_json_values(warning) for warning in self.warnings],
            "changes": {key: to_json_values(change) for key, change in self.changes.items()},
            "changes_since_previous": {
                key: to_json_values(change) for key, change in self.changes_since_previous.items()
            },
            "visits": [visit.to_dict() for visit in self.visits],
            "disclaimer": DISCLAIMER,
        }

    def to_json(self) -> str:
        """`to_dict()` as one line of JSON."""
        return json.dumps(self.to_dict(), allow_nan=False)


def is_scored(visit: Result) -> bool:
    """Speech that is too short for the task's model is still scored if it has a finding."""
    return visit.outcome != "not_scored" or visit.finding is not None


def find_quality_notice(visit: Result) -> Notice | None:
    """Return the first notice that the transcript may not be this patient's complete response."""
    rejections = () if is_scored(visit) else visit.reasons
    notices = (*rejections, *visit.warnings, *filter(None, [visit.no_finding]))
    quality_codes = {*get_args(ReasonCode), "task_unclear", "short_minute"}
    return next((notice for notice in notices if notice.code in quality_codes), None)
