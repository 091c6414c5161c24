"""Cross-validation splits, grouped by person and stratified by class and site."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from speechdx_training.corpora.corpus import Entry

_VALIDATION_FRACTION = 0.2


def assign_folds(entries: Sequence[Entry], fold_count: int, seed: int) -> dict[str, int]:
    """Map each person to a 1-based fold number.

    Entire sites are held out if the corpus allows it, because a deployed model runs at an unseen
    site. Otherwise the folds are stratified by class and site.
    """
    return _assign_folds_by_site(entries, fold_count, seed) or assign_stratified_folds(
        entries, fold_count, seed
    )


def assign_stratified_folds(entries: Sequence[Entry], fold_count: int, seed: int) -> dict[str, int]:
    """Map each person to a fold, distributing each class and site evenly over the folds."""
    site_by_person = _map_people_to_sites(entries)
    strata = _shuffle_strata(entries, seed)
    people = [
        person for stratum in strata for person in sorted(stratum, key=site_by_person.__getitem__)
    ]
    return {person: 1 + index % fold_count for index, person in enumerate(people)}


def is_split_by_site(entries: Sequence[Entry], fold_by_person: Mapping[str, int]) -> bool:
    """Return whether there are several sites and each is contained in a single fold."""
    pairs = {
        (site, fold_by_person[person]) for person, site in _map_people_to_sites(entries).items()
    }
    return len(pairs) == len({site for site, _ in pairs}) > 1


def select_validation_people(entries: Sequence[Entry], seed: int) -> set[str]:
    """Select `_VALIDATION_FRACTION` of each class's people for the early-stopping split.

    A single-person class is kept for training, unless every class has only one person.
    """
    strata = _shuffle_strata(entries, seed)
    validation_ids = {
        person
        for stratum in strata
        if len(stratum) > 1
        for person in stratum[: max(1, round(_VALIDATION_FRACTION * len(stratum)))]
    }
    return validation_ids or set(strata[-1])


def _assign_folds_by_site(
    entries: Sequence[Entry], fold_count: int, seed: int
) -> dict[str, int] | None:
    """Assign entire sites to folds.

    Return None if a fold would get none, or more than half, of the controls or of the patients.
    """
    site_by_person = _map_people_to_sites(entries)
    people = sorted(site_by_person)
    sites = [site_by_person[person] for person in people]
    patients = {entry.person for entry in entries if entry.label != "control"}
    is_patient = np.array([person in patients for person in people], int)
    class_sizes = np.bincount(is_patient, minlength=2)
    if not all(sites) or len(set(sites)) < fold_count or class_sizes.min() < fold_count:
        return None
    # `StratifiedGroupKFold` breaks ties in group ID order, so shuffle the IDs.
    site_names = np.random.default_rng(seed).permutation(sorted(set(sites))).tolist()
    splits = StratifiedGroupKFold(fold_count).split(
        people, is_patient, list(map(site_names.index, sites))
    )
    fold_by_person: dict[str, int] = {}
    for fold, (_, held_out) in enumerate(splits, 1):
        class_fractions = np.bincount(is_patient[held_out], minlength=2) / class_sizes
        if class_fractions.min() == 0 or class_fractions.max() > 0.5:
            return None
        fold_by_person |= {people[index]: fold for index in held_out}
    return fold_by_person


def _map_people_to_sites(entries: Sequence[Entry]) -> dict[str, str]:
    """Map each person to the site of their first visit, or to "" if it is unknown."""
    return {entry.person: entry.site or "" for entry in reversed(entries)}


def _shuffle_strata(entries: Sequence[Entry], seed: int) -> list[list[str]]:
    """Group people by stratum (the set of a person's labels) and shuffle each group."""
    labels_by_person = defaultdict(set)
    for entry in entries:
        labels_by_person[entry.person].add(entry.diagnosis or entry.label)
    strata = defaultdict(list)
    for person in sorted(labels_by_person):
        strata[tuple(sorted(labels_by_person[person]))].append(person)
    rng = np.random.default_rng(seed)
    return [rng.permutation(strata[key]).tolist() for key in sorted(strata)]
