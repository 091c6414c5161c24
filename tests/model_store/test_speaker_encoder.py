import numpy as np
import pytest

from speechdx.diarization.embeddings import load_speaker_encoder
from speechdx.errors import ModelError
from speechdx.model_store.catalog import SPEAKER_ENCODER
from speechdx.model_store.store import ModelStore


def test_the_graph_matches_torch(runtime):
    """The expected values are from `torch.nn.LSTM` with the original checkpoint."""
    mel = np.linspace(0, 0.2, 20 * 40, dtype=np.float32).reshape(20, 1, 40)
    embedding = runtime.load(load_speaker_encoder).run({"mel": mel})["voice"][0]
    assert embedding[[15, 89, 248, 253]] == pytest.approx(
        [0.5864, 0.62694, 0.78749, 0.58426], abs=1e-4
    )


def test_another_checkpoint_is_rejected(tmp_path):
    (tmp_path / "pretrained.pt").write_bytes(bytes(100))
    with pytest.raises(ModelError, match="does not match Resemblyzer"):
        ModelStore(tmp_path / "home").install_from_directory(SPEAKER_ENCODER, tmp_path)
