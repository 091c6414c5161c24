import json
from importlib.resources import files

import jsonschema
import pytest

from report_support import APHASIA, make_interview, make_result
from speechdx import Screener
from support import EXAMPLES, make_silence

SCHEMA = json.loads((files("speechdx") / "result.schema.json").read_text())


@pytest.fixture(scope="module")
def evaluated(runtime):
    transcript = make_interview("cinderella")
    result = make_result(runtime, transcript, task="cinderella", outcome="atypical", model=APHASIA)
    return json.loads(result.to_json())


@pytest.mark.slow
def test_real_results_match_the_schema():
    screener = Screener(device="cpu")
    results = [
        screener.screen(EXAMPLES / "cookie_theft.txt", patient_id="7"),
        screener.screen(EXAMPLES / "cinderella.txt", force=True),
        screener.screen(make_silence(1), sample_rate=16_000),
    ]
    assert [result.model is None for result in results] == [False, False, True]
    for result in results:
        jsonschema.validate(json.loads(result.to_json()), SCHEMA)


def test_the_schema_names_every_key_and_allows_more(evaluated):
    assert evaluated.keys() | {"corrections", "machine"} == SCHEMA["properties"].keys()
    jsonschema.validate({**evaluated, "added": 1}, SCHEMA)


@pytest.mark.parametrize("change", [{"outcome": "normal"}, {"measures": {"words": {}}}])
def test_the_schema_refuses_a_wrong_result(evaluated, change):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(evaluated | change, SCHEMA)
