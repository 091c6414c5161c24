"""Fits the linear members of the stack, and fits the member weights on held-out scores."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from speechdx.tasks.discourse.cookie_theft.pmi import MIN_SPEAKERS
from speechdx.tasks.discourse.cookie_theft.stack import (
    WORD_USE,
    Linear,
    Stack,
    build_member_inputs,
    compute_tf_idf,
)
from speechdx_training.fit.recipe import Example, count_speakers_by_word, get_measures

Scores = NDArray[np.float64]

# L2 penalty strengths, for unit-length TF-IDF vectors and for standardized measures.
_WORD_USE_ALPHA = 0.1
_MEASURES_ALPHA = 10.0
# Floor on the standard deviation, so that scaling does not amplify near-constant log-odds.
_MIN_STD = 1e-3


def compute_linear_scores(member: str, linear: Linear, examples: Sequence[Example]) -> Scores:
    return np.array(
        [
            linear.score(member, _count_lemmas(example), get_measures(example.features))
            for example in examples
        ]
    )


def fit_linear(member: str, examples: Sequence[Example]) -> Linear:
    """Fit a logistic regression with balanced class weights."""
    idf = _compute_idf(examples) if member == WORD_USE else {}
    rows = [
        compute_tf_idf(_count_lemmas(example), idf)
        if member == WORD_USE
        else build_member_inputs(member, get_measures(example.features))
        for example in examples
    ]
    names = sorted({name for row in rows for name in row})
    labels = [example.label for example in examples]
    if not names or len(set(labels)) < 2:
        return Linear(weights={}, intercept=0)
    fill_value = 0.0 if member == WORD_USE else np.nan
    matrix = np.array([[row.get(name, fill_value) for name in names] for row in rows])
    means, scales = np.zeros(len(names)), np.ones(len(names))
    if member != WORD_USE:
        means, deviations = np.nanmean(matrix, axis=0), np.nanstd(matrix, axis=0)
        scales = np.where(deviations > 1e-9, deviations, 1)
    model = LogisticRegression(
        alpha=_WORD_USE_ALPHA if member == WORD_USE else _MEASURES_ALPHA,
        class_weight="balanced",
        max_iter=1000,
    ).fit(np.nan_to_num((matrix - means) / scales), labels)
    return Linear(
        weights=dict(zip(names, (model.coef_[0] / scales).round(6).tolist(), strict=True)),
        intercept=model.intercept_[0],
        means={name: mean for name, mean in zip(names, means.tolist(), strict=True) if mean},
        rarity=idf,
    )


def make_inner_splits(
    examples: Sequence[Example], fold_count: int, seed: int
) -> list[tuple[list[int], list[int]]]:
    """Return (train, held-out) indices for folds that are stratified and grouped by person.

    Unlike `assign_stratified_folds`, this shuffles all people at once and ignores site and
    diagnosis, so the same seed gives different folds.
    """
    labels_by_person = defaultdict(set)
    for example in examples:
        labels_by_person[example.person].add(example.label)
    shuffled_people = np.random.default_rng(seed).permutation(sorted(labels_by_person)).tolist()
    people = sorted(shuffled_people, key=lambda person: sorted(labels_by_person[person]))
    fold_by_person = {person: index % fold_count for index, person in enumerate(people)}
    example_folds = np.array([fold_by_person[example.person] for example in examples])
    return [
        (
            np.flatnonzero(example_folds != fold).tolist(),
            np.flatnonzero(example_folds == fold).tolist(),
        )
        for fold in np.unique(example_folds)
    ]


def fit_member_weights(held_out_scores: Mapping[str, Scores], examples: Sequence[Example]) -> Stack:
    """Fit weights for the subset of members with the lowest Bayesian information criterion.

    If no subset improves on the null model, only the word-use member is used, because on real
    patients it needs the least training data.

    Args:
        held_out_scores: Each member's log-odds per example, from a fit that excluded the person.
        examples: Weighted so that each person counts once and the two classes are balanced.
    """
    stds = {name: max(float(scores.std()), _MIN_STD) for name, scores in held_out_scores.items()}
    is_patient = np.array([example.label > 0 for example in examples])
    visit_counts = Counter((example.person, example.label) for example in examples)
    sample_weights = np.array(
        [1 / visit_counts[example.person, example.label] for example in examples]
    )
    for class_mask in (is_patient, ~is_patient):
        sample_weights[class_mask] *= (
            len(visit_counts) / 2 / max(sample_weights[class_mask].sum(), 1)
        )
    penalty_per_member = math.log(len(visit_counts)) / 2
    best_weights = {WORD_USE if WORD_USE in held_out_scores else next(iter(held_out_scores)): 1.0}
    best_criterion = sample_weights.sum() * math.log(2)
    for member_count in range(1, len(held_out_scores) + 1):
        for subset in combinations(held_out_scores, member_count):
            columns = np.stack([held_out_scores[name] / stds[name] for name in subset], axis=1)
            weights, loss = _fit_non_negative_logistic(columns, is_patient, sample_weights)
            if loss + member_count * penalty_per_member < best_criterion:
                best_criterion = np.float64(loss + member_count * penalty_per_member)
                best_weights = dict(zip(subset, (weights / weights.sum()).tolist(), strict=True))
    return Stack(
        weights={name: best_weights.get(name, 0.0) for name in held_out_scores}, spreads=stds
    )


def _fit_non_negative_logistic(
    columns: Scores, is_patient: NDArray[np.bool_], sample_weights: Scores
) -> tuple[Scores, float]:
    """Return the weights and the loss. A small L2 penalty bounds the weights on separable data."""
    signed_columns = columns * np.where(is_patient, 1, -1)[:, None]

    def compute_loss_and_gradient(weights: Scores) -> tuple[float, Scores]:
        margins = signed_columns @ weights
        value = sample_weights @ np.logaddexp(0, -margins) + weights @ weights / 20
        return float(value), weights / 10 - (sample_weights * expit(-margins)) @ signed_columns

    member_count = columns.shape[1]
    solution = minimize(
        compute_loss_and_gradient,
        np.zeros(member_count),
        jac=True,
        bounds=[(0, None)] * member_count,
    )
    return solution.x, float(solution.fun)


def _count_lemmas(example: Example) -> Counter[str]:
    return Counter(example.features["lemmas"].tolist())


def _compute_idf(examples: Sequence[Example]) -> dict[str, float]:
    """Compute each lemma's smoothed IDF over people, omitting lemmas that only one person used."""
    person_count = len({example.person for example in examples})
    return {
        lemma: round(1 + math.log((1 + person_count) / (1 + speaker_count)), 4)
        for lemma, speaker_count in sorted(count_speakers_by_word(examples, "lemmas").items())
        if speaker_count >= MIN_SPEAKERS
    }
