import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from speechdx_cli.main import app

COMMANDS = [[command.name] for command in app.registered_commands]


@pytest.mark.parametrize("command", [[], *COMMANDS], ids=str)
def test_help_shows_no_python_type(command):
    output = CliRunner().invoke(app, [*command, "--help"]).output
    assert "--help" in output
    assert re.findall(r"<[\w\[\] |]+>", output) == []


def test_help_imports_no_heavy_library():
    script = "import sys, speechdx_cli.main; print(*{'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
