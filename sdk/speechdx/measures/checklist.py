"""Scores a checklist of expected items. An item that the examiner said first earns no credit."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from speechdx.types.result import Item, ItemStatus
from speechdx.types.speech import SpeechSample
from speechdx.types.transcript import Transcript

Mentions = Mapping[str, Sequence[int]]
"""The words that mention each item, as indices into `Transcript.words`."""


def score_checklist(
    names: Iterable[str], mentions: Mentions, transcript: Transcript, cueable_names: Collection[str]
) -> tuple[Item, ...]:
    """Mark each item as found, missed or cued (in `cueable_names` and said first by the examiner).

    An item's `words` include only the participant's mentions.
    """
    items = []
    for name in names:
        mention_indices = sorted(set(mentions.get(name, ())))
        participant_indices = tuple(
            index for index in mention_indices if transcript.words[index].speaker == "participant"
        )
        if (
            mention_indices
            and name in cueable_names
            and transcript.words[mention_indices[0]].speaker == "examiner"
        ):
            items.append(Item(name, "cued", participant_indices))
        else:
            items.append(
                Item(name, "found" if participant_indices else "missed", participant_indices)
            )
    return tuple(items)


def apply_ticks(items: Sequence[Item], sample: SpeechSample) -> tuple[Item, ...]:
    """Apply the clinician's ticks. A tick that agrees with the automatic status changes nothing."""
    updated_items, corrections = list(items), sample.corrections
    original_indices = (
        corrections.map_to_original_indices(sample.transcript.words) if corrections.ticks else []
    )
    for tick in corrections.ticks:
        for index, item in enumerate(items):
            first_word_index = original_indices[item.words[0]] if item.words else None
            if item.name == tick.name and tick.word in {None, first_word_index}:
                status: ItemStatus = "found" if tick.counts else "unticked"
                is_unchanged = tick.counts == (item.status == "found")
                updated_items[index] = (
                    item if is_unchanged else replace(item, status=status, by_clinician=True)
                )
                break
    return tuple(updated_items)


def count_items(items: Iterable[Item], status: str) -> int:
    return sum(item.status == status for item in items)
