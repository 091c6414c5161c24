"""The distinction between a filler and an abbreviation with the same letters."""

import pytest

from speechdx.types.transcript import split_words


@pytest.mark.parametrize(
    ("text", "expected_fillers"),
    [
        ("Er, they took me to the ER, er, at night.", ["Er", "er"]),
        ("ER", []),
        ("THE BOY, ER, FALLS.", ["ER"]),
    ],
)
def test_the_abbreviation_er_is_not_a_filler(text, expected_fillers):
    assert [word.text for word in split_words(text) if word.is_filler] == expected_fillers
