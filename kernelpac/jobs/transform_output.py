"""Keep scikit-learn's ``transform_output`` setting for the caller's own code. Jobs compute on arrays."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from sklearn import config_context, get_config
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

# None leaves the setting as it is.
_callers_setting: ContextVar[str | None] = ContextVar("transform_output", default=None)


@contextmanager
def transforms_give_arrays(model: object = None) -> Iterator[None]:
    """Set the default within the block, unless ``model`` has steps that may need each other's frames."""
    setting = get_config()["transform_output"]
    # Listing a model's steps costs a tenth of predicting a row, so it is done only if it can matter.
    keeps_setting = setting != "default" and _has_foreign_transformer(model)
    token = _callers_setting.set(setting)
    try:
        with config_context(transform_output=None if keeps_setting else "default"):
            yield
    finally:
        _callers_setting.reset(token)


def as_the_caller_set() -> AbstractContextManager[None]:
    """Bring the caller's setting back within a block, for a function of theirs."""
    return config_context(transform_output=_callers_setting.get())


def _has_foreign_transformer(model: object) -> bool:
    if not isinstance(model, BaseEstimator):
        return False
    parts = (part for part in model.get_params(deep=True).values() if not isinstance(part, Pipeline))
    return any(
        hasattr(part, "transform") and not type(part).__module__.startswith("kernelpac.") for part in parts
    )
