import pytest
import torch

from speechdx.errors import DeviceError, InputError
from speechdx.runtime.runtime import Runtime
from speechdx_training.fit.epochs import (
    fit_network,
    select_training_device,
    use_deterministic_torch,
)

pytestmark = pytest.mark.slow


def fit_single_weight(validation, epochs, learning_rate=1.0):
    """Fit one weight, which increases by `learning_rate` each epoch.

    The validation loss is its distance from the value in `validation`.
    """
    network = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(network.weight)

    def compute_loss(batch):
        weight = network.weight.sum()
        return -weight if network.training else (weight - batch[0]).abs()

    losses, reports = [], []
    best_epoch = fit_network(
        network,
        torch.optim.SGD(network.parameters(), learning_rate),
        compute_loss,
        [None],
        validation,
        epochs=epochs,
        patience=2,
        batch_size=1,
        progress=reports.append,
        after_epoch=losses.append,
    )
    assert not network.training and len(reports) == len(losses)
    return best_epoch, network.weight.item(), losses


def test_stops_early_and_keeps_the_best_weights():
    assert fit_single_weight([3.0], epochs=50) == (3, 3.0, [2, 1, 0, 1, 2])


def test_runs_every_epoch_without_validation():
    assert fit_single_weight([], epochs=6)[:2] == (6, 6.0)


def test_divergence_is_an_error():
    with pytest.raises(InputError, match="learning_rate"):
        fit_single_weight([3.0], epochs=50, learning_rate=float("inf"))


def test_seeding_restores_the_callers_random_state(runtime):
    initial_state = torch.get_rng_state()
    with use_deterministic_torch(runtime, 1):
        torch.rand(3)
    assert torch.equal(initial_state, torch.get_rng_state())


def test_cuda_is_chosen_when_there_is_one(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert select_training_device(Runtime(device="auto")).type == "cuda"
    assert select_training_device(Runtime(device="cpu")).type == "cpu"
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert select_training_device(Runtime(device="auto")).type == "cpu"
    with pytest.raises(DeviceError):
        select_training_device(Runtime(device="cuda"))
