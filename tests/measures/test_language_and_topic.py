"""Atypical or off-topic English is scored, because it can be a symptom."""

import pytest

from speechdx.measures.norms import Norm
from speechdx.scoring.assessment import assess
from speechdx.tasks.registry import get_task


@pytest.mark.parametrize(
    "text",
    [
        "I am a bit tired today so maybe we do it tomorrow if my doctor is in town on Monday",
        "dog cat horse cow pig sheep goat lion tiger elephant giraffe zebra monkey bear wolf fox",
        "llama alpaca iguana koala panda gorilla chinchilla armadillo impala gazelle puma jaguar",
        "tono tono tono tono tono tono tono tono tono tono",
        "zotten pluffo pruskus kornon wiget glarble mendo farsil tobbin crandle",
        "wee lassie an the laddie are gaun tae faw aff the stool an the mither isnae lookin",
        "the tractor took a pencil to the mountain with the sandwich and the ticket and the fence",
    ],
)
def test_unusual_or_off_topic_english_is_not_rejected(parsed, text):
    assert assess(get_task("cookie-theft"), *parsed(text)).outcome == "measured"


def test_real_portuguese_narratives_are_rejected(parsed, media):
    paths = sorted((media.parent / "real" / "cinderella_pt").glob("*/*.txt"))
    assert len(paths) == 60
    for path in paths:
        text = " ".join(path.read_text().split()[:40])
        reasons = assess(get_task("cinderella"), *parsed(text)).reasons
        assert [reason.code for reason in reasons] == ["not_english"], path.name


@pytest.mark.parametrize(
    ("value", "percentile"), [(-1, 2.5), (0, 28), (1, 62), (2, 75), (4, 95), (5, 97.5)]
)
def test_ranks_are_mid_ranks(value, percentile):
    assert (
        Norm("anyone", {5: 0, 25: 0, 50: 0, 75: 2, 95: 4}).compute_percentile(value) == percentile
    )
