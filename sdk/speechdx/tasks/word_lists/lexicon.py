"""The valid answers of a word-list task, and the task's other vocabulary."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from speechdx.nlp.inflection import expand_nouns
from speechdx.tasks.word_lists.stopwords import IDIOMS, IMPLAUSIBLE_PHRASES, MODIFIERS, STOPWORDS


@dataclass(frozen=True)
class Entry:
    """One valid answer."""

    name: str
    groups: frozenset[str]
    """Consecutive entries that share a group form a cluster."""


@dataclass(frozen=True)
class Variant:
    """One name of an entry: its main name or a synonym."""

    entry: Entry
    text: str
    is_ambiguous: bool
    """The name is also a common word, such as "date", and is ignored within a sentence."""

    @property
    def word_count(self) -> int:
        return len(re.split("[ -]", self.text))


@dataclass(frozen=True, eq=False, kw_only=True)
class Lexicon:
    """All words are in lower case."""

    text: str
    """The entries, separated by commas. "/" separates the names of one entry, "~" marks a name as
    ambiguous, "[group, group]" assigns groups to the entries that follow, and a line that starts
    with "#" is a comment. Regular plurals, and other spacing or hyphenation, need no name."""
    noun: str
    plural_noun: str
    """What the examiner calls the entries. The instruction is located by this word or `noun`."""
    is_closed: bool = False
    """If False, an unlisted modifier makes a new entry: "Seville orange" differs from "orange"."""
    context_words: frozenset[str] = frozenset()
    """Additional stopwords."""
    modifiers: frozenset[str] = MODIFIERS
    """Adjectives that never make a new entry: "big apple" is "apple"."""
    class_names: frozenset[str] = frozenset()
    """Entries that are redundant after another of their group: "cantaloupe melon" is one answer."""
    redundant_suffixes: frozenset[str] = frozenset()
    """Entries that are redundant after an entry of any group, unless that is in `class_names`."""
    non_entries: frozenset[tuple[str, ...]] = frozenset()
    """Phrases that contain a name but are intrusions, such as "apple pie"."""
    idioms: frozenset[tuple[str, str]] = IDIOMS
    """Word pairs that are neither answers nor intrusions, such as "go bananas"."""
    homophones: Mapping[str, str] = field(default_factory=dict)
    """The name that each word sounds like, where the phonetic spelling rules miss it."""
    implausible_phrases: frozenset[str] = IMPLAUSIBLE_PHRASES
    """Stopwords that are probably a misrecognized answer when they form a whole phrase."""

    @cached_property
    def stopwords(self) -> frozenset[str]:
        return STOPWORDS | self.context_words | {self.noun, self.plural_noun}

    @cached_property
    def has_groups(self) -> bool:
        return any(variant.entry.groups for variant in self.variants.values())

    @cached_property
    def variants(self) -> dict[str, Variant]:
        """Every name and its plural, keyed by `normalize_name`."""
        text = re.sub(r"(?m)^#.*", "", self.text).strip()
        groups: dict[str, set[str]] = defaultdict(set)
        synonyms: dict[str, list[str]] = defaultdict(list)
        for heading, section in re.findall(r"(?:\[(.+)\])?([^[]+)", text):
            for item in section.split(","):
                names = [name.strip() for name in item.split("/")]
                groups[names[0].lstrip("~")].update(filter(None, heading.split(", ")))
                synonyms[names[0].lstrip("~")] += names
        singulars: dict[str, Variant] = {}
        for main_name, names in synonyms.items():
            entry = Entry(main_name, frozenset(groups[main_name]))
            for name in (name.lstrip("~") for name in names):
                singulars[normalize_name(name)] = Variant(entry, name, f"~{name}" in names)
        plurals = {
            form: variant
            for key, variant in singulars.items()
            for form in (*expand_nouns(key), f"{key}s")
            if form not in STOPWORDS
        }
        return plurals | singulars


def normalize_name(text: str) -> str:
    """Convert to lower case, and remove accents, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", text.lower()))
