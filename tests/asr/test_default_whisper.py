import pytest

from speechdx.asr.registry import resolve_asr_settings
from speechdx.asr.whisper.models import (
    WHISPER_SMALL,
    WHISPER_TURBO,
    get_ctranslate2_directory,
)
from speechdx.errors import ModelError
from speechdx.model_store.store import ModelStore
from speechdx.provisioning import list_required_models, update_models


@pytest.mark.parametrize(
    ("installed_models", "expected_model"),
    [
        ([], WHISPER_TURBO),
        ([WHISPER_SMALL], WHISPER_SMALL),
        ([WHISPER_SMALL, WHISPER_TURBO], WHISPER_TURBO),
        (["whisper-tiny.en"], WHISPER_TURBO),
    ],
)
def test_small_stays_the_default_until_setup_downloads_turbo(
    tmp_path, monkeypatch, installed_models, expected_model
):
    monkeypatch.delenv("SPEECHDX_ASR_MODEL")
    monkeypatch.setenv("SPEECHDX_HOME", str(tmp_path))
    for name in installed_models:
        (tmp_path / "models" / name).mkdir(parents=True)
        (tmp_path / "models" / name / "inventory.json").write_text("{}")
    assert resolve_asr_settings().model == expected_model
    assert expected_model in list_required_models(tmp_path, ["cookie-theft"])
    assert WHISPER_TURBO in list_required_models(tmp_path, ["cookie-theft"], upgrade=True)


def test_offline_setup_succeeds_when_only_small_is_installed(runtime, tmp_path, monkeypatch):
    (tmp_path / "models").mkdir()
    for name in list_required_models(tmp_path, ["cookie-theft"]):
        (tmp_path / "models" / name).symlink_to(runtime.store.get_directory(name))
    monkeypatch.delenv("SPEECHDX_ASR_MODEL")
    monkeypatch.setenv("SPEECHDX_HOME", str(tmp_path))
    store = ModelStore(offline=True)
    assert WHISPER_TURBO in update_models(store, ["cookie-theft"], None)
    with pytest.raises(ModelError, match=WHISPER_TURBO):
        update_models(store, ["cookie-theft"], "turbo")


def test_custom_turbo_weights_are_never_replaced_by_the_published_ones(tmp_path):
    directory = tmp_path / "models" / WHISPER_TURBO
    directory.mkdir(parents=True)
    (directory / "inventory.json").write_text("{}")
    (directory / "conversion.json").write_text('{"own_weights": true}')
    with pytest.raises(ModelError, match="your own weights"):
        get_ctranslate2_directory(
            ModelStore(tmp_path, offline=True), resolve_asr_settings("turbo").model
        )
