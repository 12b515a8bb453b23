"""Whether a batch is like the training data, and what is left of the model's guarantee if it is not."""

from dataclasses import dataclass

import numpy as np

from kernelpac.aliases import Estimator, JsonDict, RowsLike
from kernelpac.certificates.base import Certificate, percent_up
from kernelpac.estimators.classification.class_mix import ClassMix
from kernelpac.estimators.memory import for_another_source, has_drifted
from kernelpac.io.table.names import in_words
from kernelpac.jobs.predicting.columns import Predictions
from kernelpac.reports.page import percent
from kernelpac.reports.prediction_account import DriftKind


@dataclass(frozen=True, kw_only=True)
class Drift:
    """How a batch differs from the training data. ``certificate`` is the one that holds for the batch.

    ``n_unfamiliar`` and ``moved_columns`` are None if the model cannot tell. Only a classifier has a ``mix``.
    """

    certificate: Certificate | None
    kind: DriftKind | None = None
    n_unfamiliar: int | None = None
    moved_columns: dict[str, int] | None = None
    mix: ClassMix | None = None

    @property
    def details(self) -> JsonDict:
        """The entries of result.json. Each is None where the model cannot tell."""
        details: JsonDict = {
            "n_unfamiliar": self.n_unfamiliar,
            "drift": None if self.n_unfamiliar is None else self.kind is not None,
            "moved_columns": self.moved_columns,
            "drift_kind": self.kind,
        }
        if self.mix is not None:
            details["mix_changed"] = self.mix.changed
            details["expected_error"] = self._expected_error
        return details

    @property
    def moved_in_words(self) -> str:
        """A sentence, with a space before it, on the columns with new values."""
        if not self.moved_columns:
            return ""
        named = [f"{name!r} ({n:,} {'rows' if n > 1 else 'row'})" for name, n in self.moved_columns.items()]
        return f" Values or gaps that training never showed are in {in_words(named)}."

    def alarm(self, model: Estimator, noun: str, n_items: int) -> str | None:
        """What to say before all else, if the batch has drifted. ``noun`` names its items."""
        if self.kind == "strangers":
            return (
                f"These {noun} are not from the source that the model was trained on, or not all of them: "
                f"{self.n_unfamiliar:,} of {n_items:,} are unfamiliar, where normally at most "
                f"{percent_up(model.unfamiliar_share_)} would be.{self.moved_in_words}"
            )
        if self.mix is None or self.kind is None:
            return None
        alarm = f"Drift in the mix of the classes. {_largest_change(self.mix, model.classes_, noun)}"
        if self._expected_error is not None:
            error = percent(round(self._expected_error, 3))
            alarm += f" At this mix, expect about {error} of all answers to be wrong. That is an estimate."
        return alarm

    @property
    def _expected_error(self) -> float | None:
        """Given only for a changed mix. Otherwise the model's own guarantee is the figure to go by."""
        if self.mix is None or self.kind != "mix" or self.certificate is None or self.certificate.doubts:
            return None
        return self.mix.expected_error


def drift_of(model: Estimator, rows: RowsLike, predictions: Predictions) -> Drift:
    """Compare a batch with what the model remembers. Strangers come before a changed mix."""
    unfamiliar = predictions.columns.get("unfamiliar")
    certificate = model.certificate_
    kind: DriftKind | None = None
    mix = None
    if predictions.answers is not None:
        mix = model.class_mix(predictions.answers)
        certificate = mix.certificate
        if mix.drifted or mix.changed:
            kind = "strangers" if mix.drifted else "mix"
    elif unfamiliar is not None and has_drifted(model, unfamiliar):
        kind = "strangers"
        certificate = None if certificate is None else for_another_source(certificate)
    if unfamiliar is None:
        return Drift(certificate=certificate, kind=kind, mix=mix)
    n_unfamiliar = int(unfamiliar.sum())
    moved = model.moved_columns(rows) if n_unfamiliar else {}
    return Drift(certificate=certificate, kind=kind, n_unfamiliar=n_unfamiliar, moved_columns=moved, mix=mix)


def _largest_change(mix: ClassMix, classes: np.ndarray, noun: str) -> str:
    """A sentence on the class that grew most."""
    if mix.estimated is None or mix.usual_shares is None:
        return ""
    n = mix.estimated.sum()
    usual = n * mix.usual_shares
    code = int(np.argmax(mix.estimated - usual))
    return (
        f"These {noun} look familiar, but about {mix.estimated[code]:,} of the {n:,} belong to class "
        f"{classes.tolist()[code]!r}, where the mix of training would give {usual[code]:,.0f}."
    )
