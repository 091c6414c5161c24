"""A new task needs only its own file and one line in the registry."""

import csv
import json
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest
from fhir.resources.R4B.bundle import Bundle

from speechdx import Result
from support import EXAMPLES, run_command

pytestmark = pytest.mark.slow

REGISTER_AND_RUN = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parent)!r})
from speechdx.tasks.registry import TASK_MODULES
TASK_MODULES["weekend"] = "weekend_task"
TASK_MODULES["fruits"] = "fruit_task"
from speechdx_cli.main import main
main()
"""
WEEKEND_TEXT = "Examiner: What about Friday?\nPatient: On Saturday I walked, and Sunday I slept.\n"


def run_cli(*arguments, expected_status=0):
    process = subprocess.run(
        [sys.executable, "-c", REGISTER_AND_RUN, *arguments], capture_output=True, text=True
    )
    assert process.returncode == expected_status, process.stderr
    return process


@pytest.fixture
def screen_arguments(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("visit.txt").write_text(WEEKEND_TEXT)
    return ("screen", "visit.txt", "--task", "weekend")


def test_new_task_appears_in_the_terminal_and_every_report(screen_arguments):
    output = run_cli(
        *screen_arguments, "--report", "a.html", "--fhir", "a.json", "--csv", "a.csv"
    ).stdout
    for text in (output, Path("a.html").read_text()):
        for expected in ("Weekend recall", "Not ranked", "Days named", "50th", "40 made-up adults"):
            assert expected in " ".join(text.split())
    Bundle.model_validate_json(Path("a.json").read_text())
    resources = [entry["resource"] for entry in json.loads(Path("a.json").read_text())["entry"]]
    days = next(
        resource for resource in resources if resource.get("code", {}).get("text") == "Days named"
    )
    assert (days["valueQuantity"]["value"], days["referenceRange"][0]["high"]["value"]) == (2, 3)
    with Path("a.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    cells = [row[name] for name in ("task", "outcome", "days", "days_percentile", "cued")]
    assert cells == ["weekend", "measured", "2", "50", "1"]


def test_new_task_json_matches_the_schema_and_deserializes(screen_arguments):
    line = run_cli(*screen_arguments, "--json").stdout
    schema = json.loads((files("speechdx") / "result.schema.json").read_text())
    jsonschema.validate(json.loads(line), schema)
    result = Result.from_json(line)
    assert (result.outcome, result.model, result.measures["words"].value) == ("measured", None, 8)
    assert list(result.provenance.models) == ["parsing"]


def test_task_without_a_model_rejects_a_bundle_and_training(screen_arguments):
    assert (
        "has no model" in run_cli(*screen_arguments, "--model", "starter", expected_status=2).stderr
    )
    process = run_cli("train", ".", "-o", "run", "--task", "weekend", expected_status=2)
    assert "has no model to train" in process.stderr


def test_new_task_does_not_change_the_results_of_other_tasks(tmp_path):
    (tmp_path / "tangent.txt").write_text(
        "On Saturday I took a walk in the garden and on Sunday I took a ball to the kitchen."
    )
    arguments = ("screen", EXAMPLES / "cookie_theft.txt", tmp_path / "tangent.txt", "--json")
    results_with_task, results_without_task = (
        [Result.from_json(line) for line in process.stdout.splitlines()]
        for process in (run_cli(*arguments), run_command(*arguments))
    )
    assert results_with_task == results_without_task
    assert [result.outcome for result in results_with_task] == ["unvalidated"] * 2


def test_new_word_list_task_scores_a_typed_list(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("list.txt").write_text(
        "Examiner: Name as many fruits as you can, such as a lemon.\n"
        "0-15 s: apples, pear, passion fruit, dog, lemon\n"
        "16-30 s: bananna, apple, table, pear\n"
        "After 30 s: plum\n"
    )
    outputs = ("--report", "a.html", "--csv", "a.csv")
    output = run_cli("screen", "list.txt", "--task", "fruits", *outputs).stdout
    (row,) = csv.DictReader(Path("a.csv").read_text("utf-8-sig").splitlines())
    expected = {
        **{"fruits": "4", "repeats": "2", "intrusions": "2", "cued": "1"},
        **{"fruits_0_15": "3", "fruits_15_30": "1", "fruits_late": "plum"},
    }
    assert {key: row[key] for key in expected} == expected
    assert not row.keys() & {"fruits_30_45", "clusters"}
    for text in (output, Path("a.html").read_text()):
        assert "Fruit fluency" in text
        assert "animal" not in text.lower()
