"""Detect typed text in an unexpected language, using py3langid."""

from functools import cache
from typing import Any

from speechdx.nlp.languages import LANGUAGES
from speechdx.nlp.parser import Parse

# Text with this ratio of the expected language's function words is accepted without loading the
# identifier, which takes 0.5 s.
_MIN_FUNCTION_WORD_RATIO = 0.4
# Jargon and lists of loanwords get a low probability for many languages and a high one for none.
_MIN_OTHER_PROBABILITY = 0.5
_MAX_EXPECTED_PROBABILITY = 0.001


def detect_other_language(
    parse: Parse, expected: str = "en", *, supported_only: bool = False
) -> str | None:
    """Return the detected language code, or None if the text may be in the `expected` language.

    With `supported_only`, also return None for an unsupported language, for fewer false positives.
    """
    # Each word counts once, so that a stereotypy such as "da da da" gives little evidence.
    words = {token.text: token.is_function_word for token in parse}
    if sum(words.values()) >= _MIN_FUNCTION_WORD_RATIO * len(words):
        return None
    probabilities: dict[str, float] = dict(_load_identifier().rank(" ".join(words)))
    top_language = max(probabilities, key=probabilities.__getitem__)
    is_confident = (
        probabilities[top_language] >= _MIN_OTHER_PROBABILITY
        and probabilities[expected] < _MAX_EXPECTED_PROBABILITY
    )
    return (
        top_language if is_confident and (top_language in LANGUAGES or not supported_only) else None
    )


@cache
def _load_identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
