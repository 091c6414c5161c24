"""Reference ranges for each measure, from a corpus's controls."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from speechdx.bundle.format import REFERENCE_PERCENTILES, ControlReference
from speechdx.measures.shared import EXAMINER_MEASURES
from speechdx.tasks.discourse.cookie_theft.graphs import compute_density
from speechdx.tasks.discourse.cookie_theft.pmi import iter_nearby_pairs
from speechdx_training.fit.recipe import Example
from speechdx_training.study import Study

# With fewer controls, the 5th and 95th percentiles would reveal individuals' values.
_MIN_CONTROLS = 20


def compute_control_references(study: Study) -> dict[str, ControlReference]:
    """Return each measure's percentiles over the training controls' first recordings."""
    controls = [
        record
        for record in study.scorable_records
        if record.label == "control" and record.split == "train"
    ]
    person_measures = [(record.person, record.facts.measures) for record in controls]
    if "cooccurrence" in study.plan.recipe_settings:
        examples = [study.fitter.load_example(record) for record in controls]
        person_measures += _iter_graph_densities(study.plan.recipe_settings, examples)
    values: dict[str, dict[str, float]] = defaultdict(dict)
    for person, measures in person_measures:
        for name, value in measures.items():
            values[name].setdefault(person, value)
    return {
        name: ControlReference(
            people=len(by_person),
            values=tuple(
                np.percentile(list(by_person.values()), REFERENCE_PERCENTILES).round(5).tolist()
            ),
        )
        for name, by_person in values.items()
        if len(by_person) >= _MIN_CONTROLS and name not in EXAMINER_MEASURES
    }


def _iter_graph_densities(
    recipe_settings: Mapping[str, Any], controls: Sequence[Example]
) -> Iterator[tuple[str, dict[str, float]]]:
    """Yield each control's graph densities, with their own counts excluded from the PMI table.

    Including their own word pairs would make their graphs denser than an unseen speaker's.
    """
    from speechdx_training.models.fitted_gat import GatSettings, count_control_pairs

    settings = GatSettings.from_overrides(recipe_settings)
    pmi_counts = count_control_pairs(settings, controls)
    for control in controls:
        pairs = iter_nearby_pairs(control.features["forms"].tolist(), settings.window)
        associations = pmi_counts.find_associations_excluding(
            control.person, {pair for *_, pair in pairs}
        )
        graphs = settings.build_view_graphs(control.features, associations)
        yield (
            control.person,
            {f"{view}_density": compute_density(graph) for view, graph in graphs.items()},
        )
