import pytest

from speechdx import Screener


@pytest.fixture(scope="session")
def screener():
    return Screener("animal-fluency", asr_model="small", age=74, education=12)


@pytest.fixture
def score_text(screener):
    """A function that screens a typed text and returns its items as {status: [names]}."""

    def get_items_by_status(text, **options):
        result = screener.screen_text(text, **options)
        assert result.outcome == "measured", result.reasons
        names_by_status = {}
        for item in result.measures["animals"].items:
            names_by_status.setdefault(item.status, []).append(item.name)
        assert result.measures["animals"].value == len(names_by_status.get("found", []))
        return names_by_status

    return get_items_by_status
