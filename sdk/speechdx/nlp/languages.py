"""The supported languages and their settings."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from speechdx.errors import OptionError
from speechdx.model_store import catalog
from speechdx.types.transcript import Transcript, Word


@dataclass(frozen=True)
class Language:
    code: str
    """ISO 639-1, as used by recognizers and by language identification."""
    chat_code: str
    """ISO 639-3, for a CHAT file's header."""
    name: str
    filler_prompt: str
    """Disfluent text that biases a recognizer that accepts a prompt towards verbatim output. It
    contains no word that any task scores, so an echoed prompt earns no points."""
    parser: str
    """The spaCy pipeline's name in the model store."""
    encoder: str
    """The name in the model store of the gated GAT's text encoder."""
    filler_pattern: str | None = None
    """Regex for fillers that are never lexical words. None uses `Word`'s English fillers."""

    def mark_fillers(self, words: Iterable[Word]) -> list[Word]:
        """Set `filler` where the English default is wrong: "um" is Portuguese for "a"."""
        if self.filler_pattern is None:
            return list(words)
        marked_words = []
        for word in words:
            is_filler = re.fullmatch(self.filler_pattern, word.form) is not None
            marked_words.append(
                word if word.is_filler == is_filler else replace(word, filler=is_filler)
            )
        return marked_words

    def apply_to_transcript(self, transcript: Transcript) -> Transcript:
        """Set the transcript's language code and mark its fillers."""
        words = tuple(self.mark_fillers(transcript.words))
        return replace(transcript, words=words, language=self.code)


ENGLISH = Language(
    "en",
    "eng",
    "English",
    "Um, so, uh, I, I mean, it's, uh, it's like, um, the, the other one.",
    catalog.ENGLISH_PARSER,
    catalog.BERT,
)
PORTUGUESE = Language(
    "pt",
    "por",
    "Portuguese",
    "Ahn, então, eh, eu, eu quero dizer, é, hum, é tipo, ahn, o, o outro.",
    catalog.PORTUGUESE_PARSER,
    catalog.MULTILINGUAL_BERT,
    filler_pattern=r"[aãeéu]+h+[mn]*|h+[aãu]+[mn]+|hã+|ã+|é{2,}|h+m+|m{2,}",
)
SPANISH = Language(
    "es",
    "spa",
    "Spanish",
    "Eh, bueno, em, yo, yo quiero decir, es, eh, es como, mmm, el, el otro.",
    catalog.SPANISH_PARSER,
    catalog.MULTILINGUAL_BERT,
    filler_pattern=r"[aeu]+h+m*|[eu]+m+|h+u*m+|m{2,}",
)
LANGUAGES = {language.code: language for language in (ENGLISH, PORTUGUESE, SPANISH)}


def get_language(code_or_name: str) -> Language:
    """Look up a language by ISO code or English name, ignoring any region, as in "pt-BR"."""
    query = re.split("[-_]", code_or_name.strip().casefold())[0]
    for language in LANGUAGES.values():
        if query in {language.code, language.chat_code, language.name.casefold()}:
            return language
    supported_languages = ", ".join(
        f"{language.name} ({code})" for code, language in LANGUAGES.items()
    )
    raise OptionError(f"Only {supported_languages} can be screened, not '{code_or_name}'.")
