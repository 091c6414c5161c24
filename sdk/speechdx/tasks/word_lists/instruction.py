"""Finds the examiner's instruction in a transcript, with or without speaker labels.

Throughout, `entry_indices` holds the indices of the words that name a lexicon entry.
"""

import re
from collections.abc import Sequence

from speechdx.nlp.inflection import make_word_set
from speechdx.tasks.word_lists.answers import find_exact_answers
from speechdx.tasks.word_lists.lexicon import Lexicon
from speechdx.tasks.word_lists.phrases import compute_gap_seconds
from speechdx.types.transcript import Word

# These patterns match the context of the keyword (the lexicon's noun), which is written as "@".
_TIMED_REQUEST = re.compile(r"\bas many (\w+ ){0,4}@(?! as i )|\b(minute|seconds)\b")
_REQUEST = re.compile(
    r"\b(tell|give) me (\w+ ){0,6}@|@ (\S+ ){0,8}(you (can|could|have)|can you)\b"
    r"|\b(you to|(can|could|will|would) you|you can) (\w+ ){0,8}@"
    r"|(^|\b(to|please|now|just) )(name|list|say) (\w+ ){0,4}@"
)
_REMINDER = re.compile(r"\b(more|other|i can't|i cannot|i don't) (\w+ ){0,3}@")
_CONTEXT_WORDS = 12
_INSTRUCTION_WORDS = make_word_set(
    "you your you'll you've you're minute seconds ready steady example instance"
)
_START_SIGNALS = make_word_set("go begin start starting")
_EXAMPLE_MARKERS = make_word_set("example instance such like with say g eg")
_FIRST_PERSON_WORDS = make_word_set("i i'll i'd me let's")
_MAX_SENTENCE_TAIL_WORDS = 6
_MIN_SENTENCE_GAP_SECONDS = 0.7
# Examiner speech after a gap this long is a reminder inside the response window.
_MIN_REMINDER_GAP_SECONDS = 6


def find_instruction(lexicon: Lexicon, words: Sequence[Word]) -> range:
    """Return the indices from the request's sentence up to the response window. May be empty."""
    answers = find_exact_answers(lexicon, words)
    entry_indices = {index for answer in answers for index in answer.word_indices}
    keywords = {lexicon.noun, lexicon.plural_noun}
    candidates = (index for index, word in enumerate(words) if word.form in keywords)
    anchor = next((index for index in candidates if _is_request(words, index, entry_indices)), None)
    if anchor is None:
        return _find_start_signal(words, entry_indices)
    start = anchor
    while start and not _is_sentence_boundary(words[start - 1], words[start]):
        start -= 1
    if words[anchor].speaker == "examiner":
        return range(start, _find_labeled_end(words, anchor, entry_indices))
    return range(start, _find_unlabeled_end(words, anchor, entry_indices))


def _is_request(words: Sequence[Word], index: int, entry_indices: set[int]) -> bool:
    """Whether the keyword at `index` belongs to the examiner's request for the list."""
    left = [word.form for word in words[max(0, index - _CONTEXT_WORDS) : index] if word.is_lexical]
    right = [word.form for word in words[index + 1 : index + _CONTEXT_WORDS] if word.is_lexical]
    context = " ".join([*left, "@", *right])
    if _REMINDER.search(context):
        return False
    is_request = words[index].speaker == "examiner" or bool(_REQUEST.search(context))
    is_timed = bool(_TIMED_REQUEST.search(context)) and (is_request or "as many" in context)
    # Entries can precede the request, as examples or in an earlier test, but half must follow it.
    earlier_count = sum(i < index and words[i].speaker == "participant" for i in entry_indices)
    if earlier_count:
        return is_timed and 2 * earlier_count <= len(entry_indices)
    return is_request or is_timed


def _find_start_signal(words: Sequence[Word], entry_indices: set[int]) -> range:
    """Find the examiner's "Go" before the first answer, in a recording that lacks the request."""
    answer_indices = (index for index in entry_indices if words[index].speaker == "participant")
    for index, word in enumerate(words[: min(answer_indices, default=0)]):
        if word.speaker == "examiner" and word.form in _START_SIGNALS:
            return range(index, _find_labeled_end(words, index, entry_indices))
    return range(0)


def _find_labeled_end(words: Sequence[Word], anchor: int, entry_indices: set[int]) -> int:
    end = anchor + 1
    for index in range(end, len(words)):
        if words[index].speaker == "participant":
            if index in entry_indices:
                break
        elif compute_gap_seconds(words[end - 1], words[index]) >= _MIN_REMINDER_GAP_SECONDS or (
            index > end and words[end - 1].form in _START_SIGNALS
        ):
            break
        else:
            end = index + 1
    return end


def _find_unlabeled_end(words: Sequence[Word], anchor: int, entry_indices: set[int]) -> int:
    end, has_started = _find_sentence_end(words, anchor, entry_indices), False
    for index in range(anchor + 1, len(words)):
        word = words[index]
        if index >= end and compute_gap_seconds(words[end - 1], word) >= _MIN_REMINDER_GAP_SECONDS:
            break
        if index in entry_indices:
            if has_started or not _is_example(words, index, entry_indices, end):
                break
        elif word.form in _FIRST_PERSON_WORDS and has_started:
            break
        elif word.form not in _INSTRUCTION_WORDS | _START_SIGNALS:
            continue
        end = _find_sentence_end(words, index, entry_indices)
        # "Start with" introduces an example, and is not a start signal.
        precedes_example = index + 1 < len(words) and words[index + 1].form == "with"
        has_started |= word.form in _START_SIGNALS and index + 2 >= end and not precedes_example
    return end


def _is_example(words: Sequence[Word], index: int, entry_indices: set[int], end: int) -> bool:
    """Whether the entry at `index` is an example, as in "such as an apple, a pear or a plum".

    `end` is the end of the instruction so far.
    """
    context_start = max(0, index - 3)
    if end - 1 in entry_indices:
        is_same_sentence = not _is_sentence_boundary(words[end - 1], words[end])
        is_compound = (
            index == end and not words[index - 1].punctuation and words[index].ends_utterance
        )
        is_alternative = any(word.form == "or" for word in words[max(0, index - 2) : index + 5])
        if is_same_sentence and index - end <= 2 and (is_compound or is_alternative):
            return True
        context_start = max(end, context_start)
    context = {word.form for word in words[context_start:index]}
    return bool(context & _EXAMPLE_MARKERS) and not context & _FIRST_PERSON_WORDS


def _find_sentence_end(words: Sequence[Word], index: int, entry_indices: set[int]) -> int:
    """Return the end of the sentence at `index`, or `index + 1` if it is far or after an entry."""
    for end in range(index + 1, min(index + 1 + _MAX_SENTENCE_TAIL_WORDS, len(words) + 1)):
        if end == len(words) or _is_sentence_boundary(words[end - 1], words[end]):
            return end
        is_start_signal = words[end - 1].punctuation and words[index].form in _START_SIGNALS
        if end in entry_indices or is_start_signal:
            break
    return index + 1


def _is_sentence_boundary(previous: Word, word: Word) -> bool:
    has_pause = compute_gap_seconds(previous, word) >= _MIN_SENTENCE_GAP_SECONDS
    return previous.ends_utterance or has_pause or previous.speaker != word.speaker
