"""Combines passages into descriptions, with random synonyms, pronouns and disfluencies."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from speechdx_training.simulate.sampling import Sampler, split_phrases
from speechdx_training.units.passages import (
    OPENING_PREFIX,
    MarkedWord,
    choose_wording,
    parse_marked_words,
)

Description = list[list[MarkedWord]]
"""The words of each of its passages."""

_MAX_PASSAGES = 11
_CHOICES_PER_EXTRA_USE = 6

_SYNONYMS = {
    word: split_phrases(synonyms)
    for word, synonyms in {
        "boy": "lad, little boy, young fellow, son, young lad, laddie, little guy, brother, kid",
        "girl": "little girl, sister, daughter, lassie, young girl, wee lass, little sister",
        "mother": "woman, lady, mom, mum, housewife, mama, woman, lady, mam",
        "children": "kids, kids, youngsters, two kids, little ones, two children, bairns",
        "cookie": "biscuit",
        "cookies": "biscuits, biscuits, goodies, cakes, treats, bikkies",
        "jar": "tin, container, barrel",
        "stool": "chair, ladder, step stool, seat, footstool",
        "sink": "basin",
        "towel": "cloth, tea towel, dishcloth, rag",
        "cupboard": "cabinet",
        "curtains": "drapes",
        "tap": "faucet",
        "garden": "yard, lawn, backyard",
        "floor": "ground, lino",
    }.items()
}
_CHARACTER_PATTERNS = {
    "boy": re.compile(r"\b(boy|son|brother|lad)\b"),
    "girl": re.compile(r"\b(girl|sister|daughter|lass)\b"),
    "mother": re.compile(r"\b(mother|woman|lady|mum|mom)\b"),
}
_SUBJECT = re.compile(r"^the (boy|girl|mother)(?= (is|has|was|doesn't|isn't|hasn't|seems|\w+s)\b)")
_INSTRUCTIONS = split_phrases(
    "tell me everything you see going on in this picture, what's happening in this picture, "
    "have a look at this and tell me what is going on, can you describe the picture for me, "
    "I'd like you to tell me all that you see happening here, what do you see"
)
_PROMPTS = split_phrases(
    "anything else, mhm, what else is going on, okay, good, and over here, tell me more, "
    "take your time, is that everything, what about this side, yes go on"
)
_CONNECTIVES = split_phrases(
    "and, and, and, and then, well, so, oh, okay, now, but, and uh, yeah, right"
)
_FILLERS = split_phrases("um, uh, uh, er, erm, you know, I mean")
_FUNCTION_WORDS = frozenset(
    "the a an is are has was of to that there's and his her some be".split()
)
_STEMS = {
    f"{stem}ing": stem
    for stem in "fall wash dry steal reach overflow spill laugh climb pour ask stand look".split()
} | {"taking": "take", "getting": "get", "tipping": "tip", "running": "run", "doesn't": "no"}


def generate_descriptions(
    passages: Sequence[str], sampler: Sampler, round_count: int
) -> Iterator[Description]:
    """Each round uses every passage once, or more often if it has many wordings."""
    openings = [passage[1:] for passage in passages if passage.startswith(OPENING_PREFIX)]
    pool = [
        passage
        for passage in passages
        if not passage.startswith(OPENING_PREFIX)
        for _ in range(1 + passage.count("|") // _CHOICES_PER_EXTRA_USE)
    ]
    for _ in range(round_count):
        remaining = [
            choose_wording(pool[index], sampler) for index in sampler.rng.permutation(len(pool))
        ]
        while remaining:
            count = int(sampler.rng.integers(1, _MAX_PASSAGES + 1))
            yield _build_description(remaining[:count], openings, sampler)
            remaining = remaining[count:]


def _build_description(
    passages: list[str], openings: Sequence[str], sampler: Sampler
) -> Description:
    if sampler.draw_bool(0.6):
        # Most speakers group their remarks by character.
        order = dict(
            zip(
                [*_CHARACTER_PATTERNS, ""],
                sampler.rng.permutation(len(_CHARACTER_PATTERNS) + 1),
                strict=True,
            )
        )
        passages.sort(
            key=lambda passage: order[_find_subject(passage) or sampler.choose(list(order))]
        )
    has_examiner = sampler.draw_bool(0.45)
    utterances = (
        [choose_wording(sampler.choose(openings), sampler)]
        if openings and sampler.draw_bool(0.3)
        else []
    )
    if has_examiner:
        utterances.append(f"E: {sampler.choose(_INSTRUCTIONS)}.")
    for passage in _insert_pronouns(passages, sampler):
        connective = (
            sampler.choose(_CONNECTIVES)
            if sampler.draw_bool(0.35) and not passage.startswith("E:")
            else ""
        )
        # A connective that opens an aside goes inside its braces.
        utterances.append(
            f"{{{connective} {passage[1:]}" if passage[0] == "{" else f"{connective} {passage}"
        )
        if has_examiner and sampler.draw_bool(0.15):
            utterances.append(f"E: {sampler.choose(_PROMPTS)}.")
    is_telegraphic, disfluency_rate = sampler.draw_bool(0.12), sampler.choose((0, 0, 0.03, 0.12))
    description = [
        parse_marked_words(_replace_synonyms(passage, sampler)) for passage in utterances
    ]
    if is_telegraphic:
        description = [_to_telegraphic(words, sampler) for words in description]
    return [
        list(chain(*(_add_disfluency(word, disfluency_rate, sampler) for word in words)))
        for words in description
    ]


def _find_subject(passage: str) -> str:
    return subject[1] if (subject := _SUBJECT.match(passage)) else ""


def _insert_pronouns(passages: Sequence[str], sampler: Sampler) -> Iterator[str]:
    """Replace subjects at random: "he" for the boy, "she" for the last female mentioned."""
    last_female = ""
    for passage in passages:
        subject = _find_subject(passage)
        if subject and sampler.draw_bool(
            0.7 if subject == last_female else 0.4 * (subject == "boy")
        ):
            passage = _SUBJECT.sub("he" if subject == "boy" else "she", passage)
        if sampler.draw_bool(0.6):
            passage = re.sub(
                r"\b(he|she|it|boy|girl|mother|water|sink|stool) is ", r"\1's ", passage
            )
        mentions = [
            (match.start(), character)
            for character in _CHARACTER_PATTERNS
            for match in _CHARACTER_PATTERNS[character].finditer(passage)
        ]
        females = [character for _, character in sorted(mentions) if character != "boy"]
        if females:
            last_female = "" if "{" in passage else females[-1]
        yield passage


def _replace_synonyms(passage: str, sampler: Sampler) -> str:
    def replace_word(word: re.Match[str]) -> str:
        is_swapped = word[0] in _SYNONYMS and sampler.draw_bool(0.4)
        return sampler.choose(_SYNONYMS[word[0]]) if is_swapped else word[0]

    return re.sub(r"(?<!little )(?<!oh )(?<!tea )\b[a-z]+\b(?!/)", replace_word, passage)


def _to_telegraphic(words: Sequence[MarkedWord], sampler: Sampler) -> list[MarkedWord]:
    """Drop most function words and many inflections, as in Broca's aphasia."""
    retained_words = []
    for word in words:
        if word.speaker == "examiner":
            retained_words.append(word)
        elif word.marks or word.form not in _FUNCTION_WORDS or sampler.draw_bool(0.1):
            stem = _STEMS.get(word.form, word.form) if sampler.draw_bool(0.6) else word.form
            retained_words.append(replace(word, form=stem.removesuffix("'s")))
    return retained_words


def _add_disfluency(word: MarkedWord, rate: float, sampler: Sampler) -> list[MarkedWord]:
    """With probability `rate`, precede `word` with a filler, a false start or a repetition."""
    if word.speaker == "examiner" or not sampler.draw_bool(rate):
        return [word]
    prefix_word = replace(word, ends_sentence=False)
    if sampler.draw_bool(0.3):
        return [prefix_word, word]
    inserted_forms = (
        [f"{word.form[:2]}-"]
        if sampler.draw_bool(0.1)
        else sampler.choose(_FILLERS).lower().split()
    )
    return [*(replace(prefix_word, form=form, marks="") for form in inserted_forms), word]
