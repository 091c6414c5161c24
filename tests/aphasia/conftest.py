import pytest

from aphasia_support import TINY_SETTINGS, write_tiny_encoder


@pytest.fixture(scope="session")
def tiny(runtime, tmp_path_factory):
    """Settings for a small model over a two-layer encoder."""
    directory = tmp_path_factory.mktemp("encoder")
    write_tiny_encoder(runtime, directory)
    return TINY_SETTINGS | {"encoder": str(directory)}
