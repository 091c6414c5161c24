"""The chart and the table of a patient's visits."""

import shutil
from itertools import combinations

import pytest

from speechdx import Screener, compare, reports
from speechdx.nlp.percentile_labels import format_percentile
from speechdx.reports.visit_chart import HEIGHT, WIDTH, build_chart, compute_axis_maximum

pytestmark = pytest.mark.slow

ANIMALS = (
    "dog, cat, horse, cow, pig, sheep, goat, lion, tiger, bear, wolf, fox, zebra, giraffe, monkey"
).split(", ")


@pytest.fixture(scope="module")
def compare_visits():
    screener = Screener("animal-fluency", patient_id="p1")

    def screen_visit(score, date):
        age = int(date[:4]) - 1950
        return screener.screen_text(", ".join(ANIMALS[:score]), date=date, age=age)

    return lambda *visits: compare([screen_visit(*visit) for visit in visits])


def test_the_time_axis_is_linear_when_visits_share_a_day(compare_visits):
    dates = "2026-01-01", "2026-01-01", "2026-01-11", "2026-02-10"
    chart = build_chart(compare_visits(*enumerate(dates, 10)))
    assert [point.x for point in chart.points] == [40, 40, 200, 680]


def test_visits_on_a_single_day_are_centered_with_one_date_label(compare_visits):
    chart = build_chart(compare_visits((10, "2026-01-01"), (11, "2026-01-01")))
    assert [point.x for point in chart.points] == [WIDTH / 2] * 2
    assert sum(point.has_date_label for point in chart.points) == 1


def test_each_ranked_visit_has_its_own_reference_band(compare_visits):
    comparison = compare_visits((15, "2005-01-01"), (14, "2012-01-01"), (13, "2026-01-01"))
    measures = [visit.measures["animals"] for visit in comparison.visits]
    unranked_point, *ranked_points = build_chart(comparison).points
    assert unranked_point.reference_band is None
    axis_maximum = compute_axis_maximum(measures)
    assert [
        [round(axis_maximum * (1 - y / HEIGHT)) for y in point.reference_band]
        for point in ranked_points
    ] == [[30, 12], [26, 9]]


def test_the_page_lists_every_visit_and_no_labels_overlap(compare_visits, tmp_path):
    if not (executable_path := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    sync_api = pytest.importorskip("playwright.sync_api")
    dates = ["2012-01-05", "2012-01-05", "2012-01-20", "2012-02-20", "2018-03-01", "2018-03-09"]
    dates += ["2026-01-01", "2026-02-01", "2026-02-01"]
    comparison = compare_visits(*zip(range(15, 6, -1), dates, strict=True))
    reports.write_comparison(comparison, report_path := tmp_path / "visits.html")
    with sync_api.sync_playwright() as playwright:
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-quic"]
        page = playwright.chromium.launch(executable_path=executable_path, args=flags).new_page()
        page.goto(report_path.as_uri())
        boxes = page.locator("svg.visits text").evaluate_all(
            "labels => labels.map(label => label.getBoundingClientRect().toJSON())"
        )
        rows = [
            row.locator("th, td").all_inner_texts()[:4]
            for row in page.locator("#visit-scores tbody tr").all()
        ]
    assert len(boxes) >= 10
    for first, second in combinations(boxes, 2):
        assert any(
            min(first[end], second[end]) <= max(first[start], second[start])
            for start, end in (("left", "right"), ("top", "bottom"))
        )
    assert rows == [
        [
            visit.date,
            f"{visit.age:g}",
            f"{visit.measures['animals'].value:g}",
            format_percentile(visit.finding.percentile),
        ]
        for visit in comparison.visits
    ]
