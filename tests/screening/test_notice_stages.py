"""A stored result lacks the stage of each warning, so the migration must restore the same one."""

import ast

from speechdx.types.migration import WARNING_STAGES
from support import ROOT


def iter_notice_calls():
    for path in (ROOT / "sdk").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            is_notice = isinstance(node, ast.Call) and ast.unparse(node.func) == "Notice"
            if is_notice and isinstance(node.args[0], ast.Constant):
                keywords = {keyword.arg: keyword.value for keyword in node.keywords}
                stage = keywords["stage"].value if "stage" in keywords else "input"
                yield node.args[0].value, stage


def test_every_notice_has_the_stage_that_the_migration_restores():
    staged_notices = {(code, stage) for code, stage in iter_notice_calls() if stage != "input"}
    default_codes = {code for code, stage in iter_notice_calls() if stage == "input"}
    assert staged_notices == set(WARNING_STAGES.items())
    assert default_codes.isdisjoint(WARNING_STAGES)
