"""Intended words, written as "[: target]" in CHAT and in plain text."""

import pytest

from speechdx.io.transcripts.annotations import tokenize_typed_text
from speechdx.io.transcripts.chat_words import parse_tier_words


@pytest.mark.parametrize("parse_words", [tokenize_typed_text, parse_tier_words])
@pytest.mark.parametrize(
    ("annotated_word", "expected_form"),
    [
        ("tat [: cat]", "cat"),
        ("wadder [: ladder]", "ladder"),
        ("dog [: cat]", "dog"),
        ("goed [: went]", "goed"),
        ("mother [: father] [* s:r]", "mother"),
        ("blick [: black] [* n:k]", "blick"),
        ("tee [: key] [* p:w]", "key"),
    ],
)
def test_only_a_sound_error_is_scored_as_its_target(parse_words, annotated_word, expected_form):
    words = parse_words(f"the {annotated_word} . yes")
    assert [word.form for word in words] == ["the", expected_form, "yes"]
    assert (words[1].text, words[1].punctuation) == (annotated_word.split()[0], ".")
