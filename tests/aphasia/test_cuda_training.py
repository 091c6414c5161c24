import numpy as np
import pytest
import torch

from aphasia_support import fit_classifier, make_random_examples
from speechdx.runtime.runtime import Runtime
from speechdx_export.graph_export import export_graphs

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA"),
]


@pytest.mark.parametrize(
    "overrides", [{"fine_tune": True}, {"warm_up_epochs": 2, "bfloat16": True}]
)
def test_cuda_training_is_reproducible_and_exports(runtime, tiny, tmp_path, overrides):
    examples = make_random_examples(16, gesture_rate=0.7)
    torch.cuda.reset_peak_memory_stats()
    fits = [
        fit_classifier(Runtime(device="auto"), tiny | overrides, examples, examples[:4])
        for _ in range(2)
    ]
    assert torch.cuda.max_memory_allocated() > 0
    assert np.array_equal(*(fitted.predict(examples) for fitted in fits))
    exported = export_graphs("cinderella", runtime, fits[:1], examples, tmp_path, is_ensemble=False)
    assert exported.parity <= 1e-4
