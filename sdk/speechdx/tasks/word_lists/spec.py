"""The parameters that distinguish one word-list task from another."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from speechdx.measures.norms import Standard
from speechdx.tasks.word_lists.lexicon import Lexicon


@dataclass(frozen=True, kw_only=True)
class WordListSpec:
    """A word-list task. Fields without a docstring are passed to `Task` unchanged."""

    name: str
    title: str
    instructions: str
    lay_instruction: str
    lexicon: Lexicon
    measure_key: str
    """The key of the main measure: the number of distinct entries that the participant named."""
    measure_label: str
    """The label of the main measure in reports."""
    seconds: int | None = None
    """The time limit. Without one, the response window ends when the examiner says "Stop"."""
    standard: Standard | None = None
    measure_descriptions: Mapping[str, str] = field(default_factory=dict)
