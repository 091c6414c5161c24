"""The SDK's exceptions. Each has a stable `code`, and a message that names the remedy."""

from typing import Literal

ErrorCode = Literal[
    "error",
    "bad_input",
    "bad_option",
    "unreadable_file",
    "bad_media",
    "cut_short",
    "bad_transcript",
    "unclear_speaker",
    "wrong_recording",
    "bad_result",
    "not_comparable",
    "over_limit",
    "cannot_write",
    "would_overwrite",
    "model_unusable",
    "model_missing",
    "model_stale",
    "download_failed",
    "bad_bundle",
    "device_unavailable",
    "session_ended",
    "missing_extra",
]


class SpeechdxError(Exception):
    """The base of all speechdx errors.

    Programs should test `code`, because messages get reworded. A message names an option in
    backticks, as the SDK spells it: `speaker='all'`.

    Args:
        message: The cause and the remedy.
        code: Overrides the class's default code with a more specific one.
    """

    code: ErrorCode = "error"

    def __init__(self, message: str, code: ErrorCode | None = None) -> None:
        super().__init__(message)
        if code:
            self.code = code


class InputError(SpeechdxError, ValueError):
    """A recording, transcript, corpus or option cannot be used."""

    code: ErrorCode = "bad_input"


class OptionError(InputError):
    """An option is invalid, or does not apply to the input."""

    code: ErrorCode = "bad_option"


class MediaError(InputError):
    """A recording cannot be decoded."""

    code: ErrorCode = "bad_media"


class TranscriptError(InputError):
    """A transcript or segments file cannot be parsed."""

    code: ErrorCode = "bad_transcript"


class LimitError(InputError):
    """The input exceeds a documented limit."""

    code: ErrorCode = "over_limit"


class OutputError(SpeechdxError, OSError):
    """A file cannot be written. Any existing file is unchanged."""

    code: ErrorCode = "cannot_write"


class ModelError(SpeechdxError, RuntimeError):
    """A pretrained model is missing, damaged or out of date, or cannot be fetched."""

    code: ErrorCode = "model_unusable"


class BundleError(SpeechdxError, ValueError):
    """A bundle is missing, damaged, too new, or for another task."""

    code: ErrorCode = "bad_bundle"


class DeviceError(SpeechdxError, RuntimeError):
    """The requested GPU or microphone is unavailable."""

    code: ErrorCode = "device_unavailable"


class SessionError(SpeechdxError, RuntimeError):
    """A live session was used after it ended."""

    code: ErrorCode = "session_ended"


class MissingExtraError(SpeechdxError, ImportError):
    """An optional part of speechdx is not installed."""

    code: ErrorCode = "missing_extra"

    @classmethod
    def from_extra(cls, extra: str, purpose: str) -> MissingExtraError:
        return cls(
            f"{purpose} needs the '{extra}' extra. "
            f'In the speechdx directory, run: pip install ".[{extra}]"'
        )
