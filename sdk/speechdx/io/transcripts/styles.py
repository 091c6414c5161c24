"""Label speakers who are distinguished only by text style, such as an interviewer in bold."""

from collections import Counter
from collections.abc import Sequence

from speechdx.io.transcripts.fields import is_field_name
from speechdx.io.transcripts.labels import is_capitalized, is_prose, split_labels
from speechdx.io.transcripts.roles import is_role


def label_by_style(turns: Sequence[tuple[str, str]], *, may_have_title: bool) -> list[str]:
    """Return the texts of (style, text) `turns`, labeled by style if styles mark the speakers."""
    texts = [text for _, text in turns]
    sentence_indices = [
        index for index, text in enumerate(texts) if text.rstrip().endswith((".", "?", "!"))
    ]
    # A title may also be bold, so only lines with final punctuation count as speech.
    speech_indices = sentence_indices if may_have_title else range(len(turns))
    if len({turns[index][0] for index in speech_indices}) < 2 or _has_labels(
        texts[max(0, speech_indices[0] - 1) :]
    ):
        return texts
    return [
        f"{style or 'Plain'}: {text}" if index >= speech_indices[0] and text.strip() else text
        for index, (style, text) in enumerate(turns)
    ]


def _has_labels(texts: Sequence[str]) -> bool:
    """Return whether `texts` contain a role label or a recurring name label."""
    labels = [label for text in texts for _, label in split_labels(text) if label]
    name_counts = Counter(
        label.name
        for label in labels
        if is_capitalized(label.name) and not (is_prose(label.name) or is_field_name(label.name))
    )
    return any(
        count > 1 or (is_role(name) and len(name) > 1) for name, count in name_counts.items()
    )
