"""Rules on who owns what, which the layers of imports cannot express."""

import ast
from pathlib import Path

import pytest

import kernelpac

PACKAGE = Path(kernelpac.__file__).parent
ABOVE_ESTIMATORS = ("cli", "jobs", "reports", "datasets")


def trespasses(source):
    """The fitted attributes that ``source`` sets, and the private methods of a model that it uses."""
    found = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("setattr", "delattr"):
            found += [name.value for name in node.args[1:2] if str(getattr(name, "value", "")).endswith("_")]
        if not isinstance(node, ast.Attribute) or node.attr.startswith("__"):
            continue
        owner = getattr(node.value, "id", "")
        if (
            node.attr.endswith("_")
            and not isinstance(node.ctx, ast.Load)
            and owner not in ("self", "display")
        ):
            found.append(node.attr)
        if node.attr.startswith("_") and owner in ("model", "estimator", "svm", "svc", "encoder"):
            found.append(node.attr)
    return found


@pytest.mark.parametrize("package", ABOVE_ESTIMATORS)
def test_only_an_estimator_sets_its_fitted_attributes(package):
    found = {
        file.name: trespasses(file.read_text(encoding="utf-8")) for file in (PACKAGE / package).rglob("*.py")
    }
    assert found
    assert {name: attributes for name, attributes in found.items() if attributes} == {}


def test_that_rule_can_fail():
    source = (
        "model.seen_ = 1\nsteps[-1].a_, b = 1, 2\nsetattr(m, 'c_', 1)\nmodel._leads(X)\nx = model.classes_"
    )
    assert sorted(trespasses(source)) == ["_leads", "a_", "c_", "seen_"]
