"""The gated GAT stacked with linear members, all fitted within one outer fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from speechdx.runtime.runtime import Runtime
from speechdx.tasks.discourse.cookie_theft.model import to_log_odds, to_probabilities
from speechdx.tasks.discourse.cookie_theft.stack import GAT, PROSODY, STACK_FILE, Stack, has_prosody
from speechdx.types.audio import Floats
from speechdx.types.progress import ProgressCallback
from speechdx_training.fit.recipe import Example, get_measures
from speechdx_training.fit.stacking import (
    Scores,
    compute_linear_scores,
    fit_linear,
    fit_member_weights,
    make_inner_splits,
)
from speechdx_training.models.fitted_gat import FittedGat, GatSettings, fit_gat

# The GAT gets fewer inner folds, because each costs about as much as the final fit.
_LINEAR_INNER_FOLDS = 10
_GAT_INNER_FOLDS = 3


@dataclass(eq=False)
class FittedStack:
    """If `gat` is None, the model is a baseline and cannot be exported."""

    gat: FittedGat | None
    stack: Stack

    @property
    def best_epoch(self) -> int:
        return self.gat.best_epoch if self.gat else 0

    def predict(self, examples: Sequence[Example]) -> list[Floats]:
        log_odds = np.array(
            [
                self.stack.compute_linear_log_odds(
                    example.features["lemmas"].tolist(), get_measures(example.features)
                )
                for example in examples
            ],
            float,
        )
        if self.gat:
            log_odds += self.stack.get_coefficient(GAT) * _predict_gat_log_odds(self.gat, examples)
        return list(to_probabilities(log_odds[:, None]))

    def save(self, directory: Path) -> None:
        if self.gat:
            self.gat.save(directory)
        write_stack(directory, self.stack)


def write_stack(directory: Path, stack: Stack) -> None:
    (directory / STACK_FILE).write_text(stack.model_dump_json(), encoding="utf-8")


def fit_stack(
    runtime: Runtime,
    settings: GatSettings,
    gat: FittedGat | None,
    examples: Sequence[Example],
    *,
    seed: int,
    progress: ProgressCallback,
) -> FittedStack:
    """Fit the linear members, and weight all members by cross-validation within `examples`.

    Reusing the outer folds' scores would be cheaper, but their models were trained on this fold's
    held-out people.
    """
    members = settings.members.split("+")
    if len(members) > 1 and not any(
        has_prosody(get_measures(example.features)) for example in examples
    ):
        members = [member for member in members if member != PROSODY]
    held_out_scores = {member: np.zeros(len(examples)) for member in members}
    for member, scores in held_out_scores.items():
        fold_count = _GAT_INNER_FOLDS if member == GAT else _LINEAR_INNER_FOLDS
        for train_indices, test_indices in make_inner_splits(examples, fold_count, seed):
            train, test = (
                [examples[index] for index in indices] for indices in (train_indices, test_indices)
            )
            if gat and member == GAT:
                inner_settings = settings.model_copy(update={"epochs": gat.best_epoch})
                inner_gat = fit_gat(
                    runtime, inner_settings, train, [], seed=seed, progress=progress
                )
                scores[test_indices] = _predict_gat_log_odds(inner_gat, test)
            else:
                scores[test_indices] = compute_linear_scores(
                    member, fit_linear(member, train), test
                )
    stack = fit_member_weights(held_out_scores, examples)
    linear_models = {
        member: fit_linear(member, examples)
        for member, weight in stack.weights.items()
        if weight and member != GAT
    }
    return FittedStack(gat, stack.model_copy(update={"linear": linear_models}))


def _predict_gat_log_odds(gat: FittedGat, examples: Sequence[Example]) -> Scores:
    return to_log_odds([chunks[0, 1] for chunks in gat.predict(examples)])
