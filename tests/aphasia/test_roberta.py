import numpy as np
import torch

from aphasia_support import write_tiny_encoder
from speechdx.model_store.catalog import ROBERTA
from speechdx.nlp.encoder import TextEncoder
from speechdx_training.models.speech_gesture.roberta import Roberta


def encode_with_torch(directory, embeddings):
    rows = torch.tensor(embeddings)[None]
    return Roberta(directory, trainable=False)(rows, torch.ones(rows.shape[:2]), False)[0].numpy()


def test_an_encoder_read_back_from_onnx_is_the_one_that_was_written(runtime, tmp_path):
    original = write_tiny_encoder(runtime, tmp_path)
    ids = torch.tensor([[0, 50, 300, 7, 2]])
    with torch.no_grad():
        expected = original(ids)[0][0].numpy()
    states = encode_with_torch(tmp_path, np.load(tmp_path / "embeddings.npy")[ids[0]])
    np.testing.assert_allclose(states, expected, atol=1e-5)


def test_training_and_screening_run_the_same_roberta(runtime):
    encoder = runtime.load(TextEncoder, ROBERTA)
    tokenizer = encoder.vocabulary
    embeddings = tokenizer.embedding_table[
        [tokenizer.bos_id, *tokenizer.tokenize_word("cinderella"), tokenizer.eos_id]
    ]
    states = encode_with_torch(tokenizer.directory, embeddings)
    np.testing.assert_allclose(states, encoder.encode(embeddings), atol=1e-4)
