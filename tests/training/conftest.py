import sys
from types import SimpleNamespace

import pytest

# Imported now, because `main` blocks the import of torch if it is not loaded yet.
import torch  # noqa: F401

from speechdx_cli import training_steps
from speechdx_cli.main import main


@pytest.fixture
def command(monkeypatch, capsys, runtime):
    """Run the CLI in this process, where torch and the models are already loaded."""
    monkeypatch.setattr(training_steps, "Runtime", lambda *_, **__: runtime)

    def run_main(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["speechdx", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        out, err = capsys.readouterr()
        assert exit_info.value.code == status, out + err
        return SimpleNamespace(out=out, err=err)

    return run_main


@pytest.fixture
def quick():
    """CLI options that train a minimal Cookie Theft model."""
    return [f"--set={setting}" for setting in ("folds=2", "epochs=2", "hidden=8", "mlp_hidden=8")]
