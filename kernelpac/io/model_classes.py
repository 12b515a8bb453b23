"""The only classes that a model file may name."""

import pkgutil
from dataclasses import is_dataclass
from functools import cache
from importlib import import_module

from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, RobustScaler, StandardScaler

FROM_SCIKIT_LEARN = (Pipeline, StandardScaler, MinMaxScaler, RobustScaler, Normalizer, PCA)


@cache
def allowed_classes() -> dict[str, type]:
    """The classes by their own names, so that moving one to another module breaks no file."""
    ours = [
        *filter(is_dataclass, _defined_in("core") + _defined_in("certificates") + _defined_in("estimators")),
        *(cls for cls in _defined_in("estimators") + _defined_in("images") if issubclass(cls, BaseEstimator)),
    ]
    classes: dict[str, type] = {}
    for cls in (*FROM_SCIKIT_LEARN, *ours):
        if classes.setdefault(cls.__name__, cls) is not cls:
            raise RuntimeError(f"Two classes that model files may hold are both named {cls.__name__}.")
    return classes


def _defined_in(package_name: str) -> list[type]:
    package = import_module(f"kernelpac.{package_name}")
    names = [found.name for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]
    return [
        value
        for module in (package, *map(import_module, names))
        for value in vars(module).values()
        if isinstance(value, type) and value.__module__ == module.__name__
    ]
