"""What editors and the reference show of the public names is whole and true."""

import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot
from sklearn.base import BaseEstimator

import kernelpac

ROOT = Path(__file__).resolve().parents[1]
PUBLIC = {name: getattr(kernelpac, name) for name in kernelpac.__all__}


def public_callables():
    """The functions, the estimators' constructors, and the methods that this package defines."""
    found = {}
    for name, item in PUBLIC.items():
        if not inspect.isclass(item) or issubclass(item, BaseEstimator):
            found[name] = item
        if inspect.isclass(item) and not issubclass(item, Exception):
            for method_name, method in inspect.getmembers(item, inspect.isroutine):
                module = getattr(inspect.unwrap(method), "__module__", None) or ""
                if method_name[0] != "_" and module.startswith("kernelpac."):
                    found[f"{name}.{method_name}"] = method
    return found


def section(item, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?=\n\n[\w ]+\n---|\Z)", inspect.getdoc(item) or "", re.M | re.S)
    return found[1] if found else ""


CALLABLES = public_callables()
EXAMPLES = {
    example.name: example
    for name, item in {**PUBLIC, **CALLABLES}.items()
    for example in doctest.DocTestFinder(recurse=False).find(item, name, globs={})
    if example.examples
}


@pytest.mark.parametrize("name", CALLABLES)
def test_every_argument_and_result_is_documented(name):
    item = CALLABLES[name]
    signature = inspect.signature(item)
    # An entry counts only if a description follows it.
    entries = re.findall(r"^([\w*, ]+?)(?: : .*)?\n    \S", section(item, "Parameters"), re.M)
    documented = {argument for entry in entries for argument in re.findall(r"\w+", entry)}
    assert documented == set(signature.parameters) - {"self"}
    if signature.return_annotation not in (None, "None") and not inspect.isclass(item):
        assert section(item, "Returns")


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_example_gives_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    EXAMPLES[name].globs = {"np": np, "kernelpac": kernelpac, **PUBLIC}
    failed, _ = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(EXAMPLES[name])
    pyplot.close("all")
    assert not failed


def test_importing_the_package_loads_no_large_library():
    program = "import kernelpac, sys; print(*{'numpy', 'matplotlib', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True) == "\n"


def test_mypy_sees_the_lazy_names(tmp_path):
    program = "from kernelpac import MarginSVC, Nonsense\nMarginSVC(confidence='high')"
    # Reading the libraries' types too would take a minute.
    options = ["--no-site-packages", "--follow-imports=silent", f"--cache-dir={tmp_path}"]
    command = [sys.executable, "-m", "mypy", "--config-file=", *options, "-c", program]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert 'Module "kernelpac" has no attribute "Nonsense"' in said
    assert 'Argument "confidence" to "MarginSVC" has incompatible type "str"' in said


def test_jobs_load_no_slow_library_that_they_may_not_need():
    program = (
        "import sys; from kernelpac import audit, certify, predict, regress, spectrum, train; "
        "print(*{'matplotlib', 'scipy.signal', 'onnxruntime', 'dask'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True) == "\n"
