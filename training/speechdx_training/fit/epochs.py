"""The training loop that both models share, with early stopping."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import batched

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from speechdx.errors import DeviceError, InputError
from speechdx.runtime.runtime import Runtime
from speechdx.types.progress import Progress, ProgressCallback


def select_training_device(runtime: Runtime) -> torch.device:
    """Return CUDA if it is available and `runtime.device` is not "cpu"; otherwise the CPU."""
    if runtime.device != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if runtime.device in {"cuda", "tensorrt"}:
        raise DeviceError("PyTorch finds no CUDA GPU. Install its CUDA build or use --device cpu.")
    return torch.device("cpu")


@contextmanager
def use_deterministic_torch(runtime: Runtime, seed: int) -> Iterator[torch.device]:
    """Seed torch, make it deterministic and yield the device. Restore torch's state on exit.

    Build the network inside the block too, so that its initial weights are seeded.
    """
    device = select_training_device(runtime)
    on_cuda = device.type == "cuda"
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(runtime.threads)
        # Otherwise CUDA scatter operations and cuBLAS accumulate in a nondeterministic order.
        if on_cuda and not torch.are_deterministic_algorithms_enabled():
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            torch.use_deterministic_algorithms(True, warn_only=True)
            stack.callback(torch.use_deterministic_algorithms, False)
        # CUDA's fused attention is not deterministic either, and saves little time on 50 tokens.
        if on_cuda:
            stack.enter_context(sdpa_kernel(SDPBackend.MATH))
        stack.enter_context(torch.random.fork_rng([device] if on_cuda else []))
        torch.manual_seed(seed)
        yield device


@contextmanager
def _use_fast_matmul() -> Iterator[None]:
    """Let torch use oneDNN on a CPU and TF32 on a GPU. Prediction keeps full precision."""
    original_precision = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("medium")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(original_precision)


@_use_fast_matmul()
def fit_network[Item](
    network: nn.Module,
    optimizer: torch.optim.Optimizer,
    loss_function: Callable[[Sequence[Item]], Tensor],
    train: Sequence[Item],
    validation: Sequence[Item],
    *,
    epochs: int,
    patience: int,
    batch_size: int,
    progress: ProgressCallback,
    after_epoch: Callable[[float], object],
) -> int:
    """Train `network`, leave it in eval mode with its best weights, and return the best epoch.

    Args:
        network: The module to train, in place.
        optimizer: Takes one step for each batch.
        loss_function: Returns the mean loss over a batch of items.
        train: The training items, which are shuffled every epoch.
        validation: The items for early stopping. If there are none, every epoch runs and the
            last weights are kept.
        epochs: The maximum number of epochs.
        patience: Stop after this many epochs without a lower validation loss.
        batch_size: The number of items per batch.
        progress: Called after each epoch.
        after_epoch: Steps a learning-rate scheduler. It is passed the validation loss, or the
            training loss if there is no validation split.
    """
    trainable_parameters = [
        parameter for parameter in network.parameters() if parameter.requires_grad
    ]
    state: list[Tensor] = [*trainable_parameters, *network.buffers()]
    best_state = [tensor.detach().clone() for tensor in state] if validation else []
    best_loss, best_epoch = math.inf, epochs
    for epoch in range(1, epochs + 1):
        network.train()
        shuffled_items = [train[index] for index in torch.randperm(len(train)).tolist()]
        monitored_loss = _run_epoch(loss_function, shuffled_items, batch_size, optimizer)
        network.eval()
        if validation:
            with torch.no_grad():
                monitored_loss = _run_epoch(loss_function, validation, batch_size)
        if not math.isfinite(monitored_loss):
            raise InputError("Training diverged. Try a lower learning_rate.")
        after_epoch(monitored_loss)
        progress(Progress("Training", epoch, epochs))
        if validation and monitored_loss < best_loss:
            best_loss, best_epoch = monitored_loss, epoch
            _copy_tensors(state, best_state)
        elif epoch - best_epoch >= patience:
            break
    if validation:
        _copy_tensors(best_state, state)
    optimizer.zero_grad()
    return best_epoch


def _run_epoch[Item](
    loss_function: Callable[[Sequence[Item]], Tensor],
    items: Sequence[Item],
    batch_size: int,
    optimizer: torch.optim.Optimizer | None = None,
) -> float:
    """Return the mean loss over `items`. If `optimizer` is set, take one step per batch."""
    loss_sums = []
    for batch in batched(items, batch_size, strict=False):
        batch_loss = loss_function(batch)
        if optimizer:
            optimizer.zero_grad()
            batch_loss.backward()
            optimizer.step()
        loss_sums.append(batch_loss.detach() * len(batch))
    return float(torch.stack(loss_sums).sum()) / len(items)


def _copy_tensors(sources: Sequence[Tensor], targets: Sequence[Tensor]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target.detach().copy_(source.detach())
