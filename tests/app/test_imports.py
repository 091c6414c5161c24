"""The app imports only the SDK's exported names."""

import ast
import subprocess
import sys

import speechdx
from speechdx import integration, reports
from support import ROOT

PUBLIC_MODULES = (speechdx, reports, integration)


def iter_imported_names(path):
    """Yield the dotted name of each import in the file, at any nesting depth."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_the_app_imports_only_exported_names():
    exports = {f"{module.__name__}.{name}" for module in PUBLIC_MODULES for name in module.__all__}
    sdk_imports = {
        name
        for path in (ROOT / "app").rglob("*.py")
        for name in iter_imported_names(path)
        if name.partition(".")[0] == "speechdx"
    }
    assert "speechdx.Screener" in sdk_imports
    assert sdk_imports - exports == set()


def test_every_exported_name_exists():
    for module in PUBLIC_MODULES:
        assert [name for name in module.__all__ if not hasattr(module, name)] == []


def test_importing_speechdx_loads_no_heavy_module():
    heavy_modules = {"speechdx.integration", "numpy", "av", "jinja2", "onnxruntime"}
    script = "import sys, speechdx; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert heavy_modules.isdisjoint(module_names)
