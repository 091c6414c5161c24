"""The SDK's messages, reworded for the page."""

import re

from markupsafe import Markup, escape

from speechdx.integration import LANGUAGES, TASK_MODULES, get_task, replace_control_characters

OPTION_LABELS = {
    "date": "Date of the visit",
    "task": "Task",
    "language": "Language",
    "speaker": "Patient's voice",
    "channel": "Patient's channel",
    "person": "Patient in the video",
    "start": "Start",
    "end": "End",
    "force": "Score anyway",
}
# The form's default, labeled "English", sets no `language`, so the language check runs.
LANGUAGE_LABELS = {code: language.name for code, language in LANGUAGES.items()} | {
    "en": "English, even if it sounds otherwise"
}
# Regex replacements that turn advice about files and keywords into advice about the page.
_ADVICE_REWRITES = {
    r"Correct its transcript file and pass that as `transcript`[^.]*": (
        "Correct the transcript, and mark it as checked"
    ),
    r"(?<=orrect the transcript) and pass it as `transcript`": "",
    r"choose an `asr_model` without .en in its name": (
        "speechdx must be started with a recognition model that knows other languages"
    ),
    r"(?<=[Tt]he )participant": "patient",
    r"Give its turns as `segments`, or check": "Check",
    r"pass `checked=True`": "mark it as checked",
    r"Give it as `age`": "Add the date of birth to the patient's details",
    r"\b(pass|add|use|try) `": "choose `",
    r"` `": "` and `",
}
_EMPTY_TRANSCRIPT_REWRITES = {
    "correct the transcript": "type them in a text file, and add it to a new visit"
}
# The CSS shows this button only on screens that have the options form.
_OPTIONS_BUTTON = Markup(' <button class="quiet see-options">See Options</button>')
# The SDK names an option as its keyword, in backticks: `start`, or `speaker='all'`.
_OPTION_PATTERN = re.compile(r"`([^`=]+)(?:='?([^`']*)'?)?`")


def format_for_page(message: str, *, has_words: bool = True) -> Markup:
    """Replace option keywords with form labels. Without `has_words`, do not advise correcting."""
    text = replace_control_characters(message)
    for pattern, replacement in (
        _ADVICE_REWRITES if has_words else _ADVICE_REWRITES | _EMPTY_TRANSCRIPT_REWRITES
    ).items():
        text = re.sub(pattern, replacement, text)
    mentions_option = any(name in OPTION_LABELS for name, _ in _OPTION_PATTERN.findall(text))
    return escape(_OPTION_PATTERN.sub(_format_option_label, text)) + (
        _OPTIONS_BUTTON if mentions_option else ""
    )


def _format_option_label(match: re.Match[str]) -> str:
    name, value = match[1], match[2]
    if name not in OPTION_LABELS:
        return match[0].strip("`")
    if value in TASK_MODULES:
        value = get_task(value).title
    elif value in LANGUAGES:
        value = LANGUAGE_LABELS[value]
    label = OPTION_LABELS[name]
    return f"“{label}”" if value in {None, "True"} else f"“{label}: {value}”"
