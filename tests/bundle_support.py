"""Copies of the starter bundle with a modified manifest."""

import shutil

from speechdx.bundle.defaults import get_starter_directory
from speechdx.bundle.format import Thresholds, open_bundle, write_manifest
from speechdx.types.result import Validation

# Thresholds that force each outcome for almost any score.
THRESHOLDS_BY_OUTCOME = {
    "typical": Thresholds(sensitive=0.98, specific=0.99),
    "uncertain": Thresholds(sensitive=0.99, specific=0.01),
    "atypical": Thresholds(sensitive=0.01, specific=0.02),
}


def make_evaluated_bundle(directory, calls="typical", **changes):
    shutil.copytree(get_starter_directory("cookie-theft"), directory)
    overrides = {
        "name": "clinic",
        "classes": ("control", "ad"),
        "evidence": "evaluated",
        "evaluated_modalities": (("text",),),
        "thresholds": THRESHOLDS_BY_OUTCOME[calls],
        "validation": Validation("40 patients and 40 controls", 0.9, 0.8, 0.9),
    }
    write_manifest(
        directory, open_bundle(directory).manifest.model_copy(update=overrides | changes)
    )
    return directory
