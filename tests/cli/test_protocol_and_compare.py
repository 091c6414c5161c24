"""Multi-task CHAT files, and comparison of one patient's visits."""

import json
import random
from dataclasses import replace
from pathlib import Path

import pytest

from speechdx import InputError, OutputError, Result, Screener, compare, reports, tasks_in
from speechdx.reports.visit_chart import HEIGHT, build_chart
from speechdx.tasks.discourse.cat_rescue import LEXICON

pytestmark = pytest.mark.slow

PROTOCOL = """@UTF8
@Begin
@Participants:\tPAR Participant, INV Investigator
@G:\tStroke
*PAR:\tI was in the hospital .
@G:\tWindow
*PAR:\tboy kick ball and window break .
@G:\tCat_Rescue
*INV:\ttell me the story .
*PAR:\tthe thing went up and he went there .
@G:\tSandwich_Intro
*INV:\tno bread or knife here .
@G:\tSANDWICH
*PAR:\tbread and butter with a knife .
@End
"""
# Task-specific words come first, so that every prefix of the list is recognized as this task.
WORDS = sorted(LEXICON.words, key=lambda word: word not in {"cat", "tree", "girl", "dog"})


@pytest.fixture(scope="module")
def screen_visit():
    screener = Screener("cat-rescue", patient_id="p1")

    def screen(score, month, preamble="", **options):
        text = f"{preamble}Patient: {' '.join(WORDS[:score])}{' um' * month}."
        return screener.screen_text(text, date=f"2026-{month:02}-01", **options)

    return screen


def get_warning_codes(comparison):
    return [warning.code for warning in comparison.warnings]


def is_change_reliable(*visits):
    return compare(visits).changes["core_lexicon"].reliable


def test_protocol_file_gives_one_result_and_report_per_task(command):
    Path("a.cha").write_text(PROTOCOL)
    tasks = ["broken-window", "cat-rescue", "sandwich"]
    assert tasks_in("a.cha") == tasks
    completed = command("screen", "a.cha", "--json", "--age", "70", "--report", "out")
    results = [Result.from_json(line) for line in completed.out.splitlines()]
    scores = [
        (result.task, result.measures["core_lexicon"].value, result.age) for result in results
    ]
    assert scores == list(zip(tasks, (6, 6, 5), [70] * 3, strict=True))
    assert {result.finding.level for result in results} == {"low"}
    assert sorted(path.stem for path in Path("out").iterdir()) == [f"a-{task}" for task in tasks]
    assert Screener("sandwich").with_task("cat-rescue").screen("a.cha", age=70) == results[1]


def test_the_command_prints_one_line_and_writes_a_page(command, screen_visit):
    Path("late.json").write_text(screen_visit(10, 9).to_json())
    Path("early.json").write_text(
        f"{screen_visit(24, 1).to_json()}\n{screen_visit(20, 5).to_json()}\n"
    )
    completed = command("compare", "late.json", "early.json", "--json", "--report", "a.html")
    (output,) = map(json.loads, completed.out.splitlines())
    assert [result["date"][5:7] for result in output["visits"]] == ["01", "05", "09"]
    core, words = (output["changes"][key] for key in ("core_lexicon", "words"))
    assert (core["change"], core["reliable"], core["lost"]) == (-14, True, sorted(WORDS[10:24]))
    assert (words["change"], words["reliable"], output["warnings"]) == (-14, None, [])
    page = Path("a.html").read_text("utf-8")
    assert page.count("<circle") == 3 and "reliable decline" in page
    text = " ".join(command("compare", "early.json").out.split())
    assert "not a reliable change" in text and "lost 4" in text


def test_reliability_uses_the_published_threshold(screen_visit):
    assert [
        is_change_reliable(screen_visit(24, 1), screen_visit(score, 2)) for score in (16, 17, 31)
    ] == [
        True,
        False,
        True,
    ]
    # The thresholds cover rises from up to 30, adults, and checked transcripts only.
    assert is_change_reliable(screen_visit(31, 1), screen_visit(34, 2)) is None
    assert is_change_reliable(screen_visit(24, 1, age=9), screen_visit(5, 2, age=9)) is None
    late_visit = screen_visit(5, 2)
    automatic_visit = replace(
        late_visit, transcript=replace(late_visit.transcript, origin="automatic")
    )
    assert is_change_reliable(screen_visit(24, 1), automatic_visit) is None
    assert get_warning_codes(compare([screen_visit(24, 1), automatic_visit])) == [
        "transcripts_differ"
    ]


@pytest.mark.parametrize(
    ("scores", "expected_threshold", "expected_reliable"),
    [((10, 5), 5, True), ((10, 15), 7, False), ((28, 23), 6, False), ((31, 5), 5, True)],
)
def test_threshold_depends_on_the_direction(
    screen_visit, scores, expected_threshold, expected_reliable
):
    change = compare(map(screen_visit, scores, (1, 2), strict=True)).changes["core_lexicon"]
    assert (change.least_reliable, change.reliable) == (expected_threshold, expected_reliable)


def test_chart_draws_separate_fall_and_rise_thresholds(screen_visit):
    chart = build_chart(compare([screen_visit(10, 1), screen_visit(12, 2)]))
    assert [round(34 * (1 - y / HEIGHT)) for y in chart.reliable_change_lines] == [17, 5]


@pytest.mark.parametrize("unscored_month", [1, 3, 5])
def test_unscored_visit_is_excluded_from_changes(screen_visit, unscored_month):
    scored_visits = [screen_visit(24, 2), screen_visit(10, 4)]
    expected = compare(scored_visits)
    comparison = compare([*scored_visits, screen_visit(2, unscored_month)])
    assert comparison.changes == comparison.changes_since_previous == expected.changes
    exclusion = f"The visit of 2026-0{unscored_month}-01 was not scored, and is left out."
    assert comparison.summary == f"{expected.summary} {exclusion}"
    assert (len(comparison.visits), get_warning_codes(comparison)) == (3, ["visit_in_doubt"])
    assert build_chart(comparison) == build_chart(expected)


@pytest.mark.parametrize("first_score", [24, 1])
def test_fewer_than_two_scored_visits_give_no_change(command, screen_visit, first_score):
    visits = [screen_visit(first_score, 1), screen_visit(2, 2)]
    comparison = compare(visits)
    assert comparison.changes == comparison.changes_since_previous == {}
    Path("visits.json").write_text("\n".join(visit.to_json() for visit in visits))
    completed = command("compare", "visits.json", "--report", "a.html")
    for text in (" ".join(completed.out.split()), Path("a.html").read_text("utf-8")):
        assert "fewer than two visits were scored" in text and "left out" in text


def test_decline_since_the_previous_visit_leads_the_summary(command, screen_visit):
    visits = list(map(screen_visit, (10, 28, 14), (1, 2, 3), strict=True))
    Path("visits.json").write_text("\n".join(visit.to_json() for visit in visits))
    output = json.loads(command("compare", "visits.json", "--json", "--report", "a.html").out)
    changes = [output[key]["core_lexicon"] for key in ("changes", "changes_since_previous")]
    assert [(item["change"], item["reliable"]) for item in changes] == [(4, False), (-14, True)]
    latest_summary, overall_summary = output["summary"].split("Since the first visit")
    assert "fell from 28 to 14" in latest_summary and "reliable decline" in latest_summary
    assert "rose from 10 to 14" in overall_summary
    page = Path("a.html").read_text("utf-8")
    assert 'class="outcome low"' in page and "-14<small>reliable" in page
    assert "10 28 14 +4 -14" in " ".join(command("compare", "visits.json").out.split())


def test_patient_ids_are_compared_case_insensitively(screen_visit):
    visits = [screen_visit(24, 1), replace(screen_visit(10, 2), patient_id="P1")]
    comparison = compare(visits)
    assert (comparison.patient_id, comparison.warnings) == ("p1", ())


def test_cued_items_do_not_count_as_lost(screen_visit):
    cued = screen_visit(18, 2, preamble="Examiner: A dog, a girl?\n")
    change = compare([screen_visit(24, 1), cued]).changes["core_lexicon"]
    assert (change.change, change.reliable, change.lost) == (-8, None, tuple(WORDS[18:24]))


def test_mixed_patients_tasks_and_languages_are_rejected(screen_visit):
    first_visit, last_visit = screen_visit(24, 1), screen_visit(10, 2)
    for overrides in ({"patient_id": "p2"}, {"task": "sandwich"}, {"language": "pt"}):
        with pytest.raises(InputError, match="different") as error:
            compare([first_visit, replace(last_visit, **overrides)])
        assert error.value.code == "not_comparable"
    with pytest.raises(InputError, match="two or more visits"):
        compare([first_visit])
    mixed_visits = [first_visit, replace(last_visit, task="sandwich"), last_visit]
    assert compare(mixed_visits, task="cat-rescue").visits == (first_visit, last_visit)


def test_inconsistent_visits_warn_and_leave_reliability_unknown(screen_visit):
    first_visit, last_visit = screen_visit(24, 1, age=70), screen_visit(10, 2)
    assert get_warning_codes(compare([first_visit, replace(last_visit, patient_id=None)])) == [
        "patient_unconfirmed"
    ]
    assert get_warning_codes(
        compare([first_visit, replace(last_visit, date=first_visit.date)])
    ) == ["order_unsure"]
    for other_visit, code in (
        (replace(last_visit, age=58), "ages_disagree"),
        (replace(first_visit, date=last_visit.date), "same_speech"),
    ):
        assert (
            get_warning_codes(compare([first_visit, other_visit])),
            is_change_reliable(first_visit, other_visit),
        ) == ([code], None)


def test_comparison_is_order_independent_and_items_sum_to_change(screen_visit):
    rng = random.Random(0)
    for _ in range(5):
        visits = [screen_visit(rng.randint(4, 34), month) for month in range(1, 5)]
        comparison = compare(rng.sample(visits, 4))
        core = comparison.changes["core_lexicon"]
        assert list(comparison.visits) == visits
        assert core.change == len(core.gained) - len(core.lost)


def test_report_overwrites_only_the_same_patient_and_escapes_html(screen_visit, tmp_path):
    page, visits = (
        tmp_path / "a.html",
        [screen_visit(24, 1), screen_visit(20, 2), screen_visit(10, 3)],
    )
    reports.write_comparison(compare(visits[:2]), page)
    reports.write_comparison(compare(visits), page)
    other_comparison = compare(replace(result, patient_id="<script>") for result in visits)
    with pytest.raises(OutputError):
        reports.write_comparison(other_comparison, page)
    with pytest.raises(OutputError):
        reports.write_html(visits[0], page)
    reports.write_comparison(other_comparison, page, overwrite=True)
    assert "<script>" not in page.read_text("utf-8")


def test_same_day_visits_have_no_direction_of_change(screen_visit):
    summary = compare([screen_visit(25, 1), screen_visit(8, 1)]).summary
    assert "if the visits are in the right order. That is a reliable change:" in summary


def test_the_chart_draws_no_threshold_that_a_score_cannot_reach(screen_visit):
    assert (
        len(build_chart(compare([screen_visit(30, 1), screen_visit(20, 2)])).reliable_change_lines)
        == 1
    )
