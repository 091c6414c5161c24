"""Assign the participant and examiner roles to speaker labels."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby

from speechdx.errors import TranscriptError
from speechdx.types.transcript import Speaker

# The first line of each pattern has the Portuguese and Spanish terms.
PARTICIPANT_NAMES = (
    "participante|paciente|entrevistad[oa]|sujei?to"
    "|participant|patient|subject|client|interviewee|respondent|pwa|par|pt|p"
)
EXAMINER_NAMES = (
    "(?:examina|entrevista|investiga|pesquisa|avalia|evalua)dora?|terapeuta|m[eé]dic[oa]"
    "|examiner|investigator|interviewer|experimenter|researcher|clinician|therapist|psychologist"
    "|neurologist|physician|assessor|tester|doctor|nurse|slp|slt|inv|int|exa|exp|dr|e|i|q"
)
# Matches a role ("Patient", "INV 2") or a generic speaker label ("Speaker 1").
ROLE_PATTERN = (
    rf"(?:(?:{PARTICIPANT_NAMES}|{EXAMINER_NAMES})(?:[ _]?\d+)?"
    r"|(?:speaker|spk)(?:[ _]?\d+|[ _](?:[a-z]|one|two|three))?)"
)
TITLES = "dr|doctor|prof|nurse|mr|mrs|ms|mx|miss"
_ROLE_OR_CODE = re.compile(rf"{ROLE_PATTERN}|[a-z]|[a-z]{{1,3}}\d+")
_TITLED_NAME = re.compile(rf"(?:{TITLES})(?: \w+){{1,3}}")
_PARTICIPANT = re.compile(rf"(?:{PARTICIPANT_NAMES})(?: ?(\d+))?")
_EXAMINER = re.compile(rf"(?:{EXAMINER_NAMES}|in(?=\d))(?: ?\d+)?|(?:dr|doctor|nurse) .+")
_MAX_LISTED_LABELS = 12


def normalize_label(label: str) -> str:
    """Fold case and separators, so that "SPEAKER_1" equals "Speaker 1"."""
    return " ".join(re.findall(r"[^\W_]+", label.casefold()))


def is_participant_label(label: str) -> bool:
    return _PARTICIPANT.fullmatch(normalize_label(label)) is not None


def is_examiner_label(label: str) -> bool:
    return _EXAMINER.fullmatch(normalize_label(label)) is not None


def is_role(label: str) -> bool:
    """Match labels that are not personal names: "Patient", "Speaker 2", "A", "S1"."""
    return _ROLE_OR_CODE.fullmatch(normalize_label(label)) is not None


def has_title(label: str) -> bool:
    return _TITLED_NAME.fullmatch(normalize_label(label)) is not None


def has_dialogue_roles(names: Sequence[str]) -> bool:
    """Return whether `names` alone imply a dialogue: "Speaker 1" and "Speaker 2", "E" and "P"."""
    roles = {normalize_label(name) for name in names if is_role(name)}
    has_both = any(map(is_participant_label, roles)) and any(map(is_examiner_label, roles))
    return has_both or sum(len(role) > 1 for role in roles) > 1


def is_alternating(names: Sequence[str]) -> bool:
    """Return whether `names` is a sequence of turns among a few recurring speakers."""
    turns = [key for key, _ in groupby(map(normalize_label, names))]
    return len(turns) > 2 and len(set(turns)) <= max(2, len(turns) // 2)


def is_all_speakers(speaker: str | None) -> bool:
    return normalize_label(speaker or "") == "all"


def build_unclear_speaker_error(labels: Collection[str]) -> TranscriptError:
    return TranscriptError(
        f"It is not clear who the participant is among {format_labels(labels)}. "
        "Name one with `speaker`, or keep everyone with `speaker='all'`.",
        "unclear_speaker",
    )


def format_labels(labels: Collection[str]) -> str:
    ellipsis = ", ..." if len(labels) > _MAX_LISTED_LABELS else ""
    return ", ".join(map(repr, list(labels)[:_MAX_LISTED_LABELS])) + ellipsis


def assign_roles(labels: Iterable[str], speaker: str | None) -> dict[str, Speaker]:
    """Map each label to its role. All speakers other than the participant are examiners."""
    keys_by_label = {label: normalize_label(label) for label in labels}
    if speaker is None:
        participant_labels = _infer_participant_labels(list(keys_by_label))
    elif is_all_speakers(speaker):
        participant_labels = list(keys_by_label)
    else:
        participant_labels = _find_speaker_labels(keys_by_label, speaker)
    roles: dict[str, Speaker] = dict.fromkeys(keys_by_label, "examiner")
    return roles | dict.fromkeys(participant_labels, "participant")


def _infer_participant_labels(labels: list[str]) -> list[str]:
    matches = {label: _PARTICIPANT.fullmatch(normalize_label(label)) for label in labels}
    if participant_labels := [label for label, match in matches.items() if match]:
        speaker_ids = {match[1] for match in matches.values() if match and match[1]}
    else:
        participant_labels = [label for label in labels if not is_examiner_label(label)]
        speaker_ids = {normalize_label(label) for label in participant_labels}
    if len(speaker_ids) > 1:
        raise build_unclear_speaker_error(labels)
    return participant_labels


def _find_speaker_labels(keys_by_label: dict[str, str], speaker: str) -> list[str]:
    speaker_key = normalize_label(speaker)
    for key in (speaker_key, f"speaker {speaker_key}"):
        if participant_labels := [label for label in keys_by_label if keys_by_label[label] == key]:
            return participant_labels
    reason = f"the speakers are {format_labels(keys_by_label)}."
    if not keys_by_label:
        reason = "there are no speaker labels. Add them, or leave `speaker` out."
    raise TranscriptError(f"`speaker` is '{speaker}', but {reason}", "unclear_speaker")
