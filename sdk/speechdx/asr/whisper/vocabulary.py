"""Whisper's tokenizer and special tokens."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from tokenizers import Tokenizer

from speechdx.errors import ModelError

# Digit and currency tokens are suppressed, so that numbers are spelled out as the words spoken.
# "Â£" is the byte-level form of "£".
_NUMERAL = re.compile(r"[0-9$%]|Â£")


class Vocabulary:
    def __init__(self, directory: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
        config = json.loads((directory / "config.json").read_bytes())
        self.eot_token: int = self._get_special_token("endoftext")
        self.sot_token: int = self._get_special_token("startoftranscript")
        self.no_timestamps_token: int = self._get_special_token("notimestamps")
        tokens = self._tokenizer.get_vocab(with_added_tokens=False)
        numerals = (token for text, token in tokens.items() if _NUMERAL.search(text))
        self.suppressed_tokens: list[int] = sorted({*config["suppress_ids"], *numerals})
        # <|endoftext|> is 50256 in the English-only models.
        self.is_multilingual = self.eot_token >= 50257
        token_range = range(self.sot_token + 1, self._get_special_token("translate"))
        self.language_tokens: dict[str, int] = {}
        if self.is_multilingual:
            self.language_tokens = {
                str(self._tokenizer.id_to_token(token)).strip("<|>"): token for token in token_range
            }

    def build_task_tokens(self, language: str) -> list[int]:
        """Return the special tokens that request transcription in `language`, a language code."""
        if not self.is_multilingual:
            return [self.sot_token]
        return [
            self.sot_token,
            self.language_tokens[language],
            self._get_special_token("transcribe"),
        ]

    def build_prefix(self, prompt: str, language: str = "en") -> list[int]:
        """Return the tokens to prefill: the prompt, if any, then the task tokens."""
        prompt_tokens = (
            [self._get_special_token("startofprev"), *self.encode(prompt)] if prompt else []
        )
        return [*prompt_tokens, *self.build_task_tokens(language), self.no_timestamps_token]

    def list_boundary_tokens(self) -> list[int]:
        """Return the tokens that end a word: punctuation, a leading space ("Ġ"), end of text."""
        tokens = self._tokenizer.get_vocab(with_added_tokens=False)
        boundary_tokens = (
            token for text, token in tokens.items() if text.startswith(tuple("Ġ.,;:?!-"))
        )
        return sorted(
            {*(token for token in boundary_tokens if token < self.eot_token), self.eot_token}
        )

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(f" {text}", add_special_tokens=False).ids)

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(tokens))

    def _get_special_token(self, name: str) -> int:
        if (token := self._tokenizer.token_to_id(f"<|{name}|>")) is None:
            raise ModelError(f"This tokenizer.json is not Whisper's: it lacks <|{name}|>.")
        return token
