"""The rules of a `CertifiedClassifier`, for all rows or for each subgroup: set them, and apply them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from kernelpac.aliases import RowsLike
from kernelpac.certificates.base import rounded_up
from kernelpac.certificates.class_mix import limits_for_weakest_class
from kernelpac.certificates.decisions.bounds import Scored, Targets, certified_rules
from kernelpac.certificates.decisions.statement import DecisionCertificate
from kernelpac.certificates.decisions.subgroups import certified_subgroup_rules
from kernelpac.columns.frames import as_pandas, is_frame
from kernelpac.columns.kinds import as_levels
from kernelpac.core.classification.rules import Rules
from kernelpac.estimators.certified_fit import CountedRows
from kernelpac.estimators.classification.class_mix import CountedMix
from kernelpac.estimators.classification.labels import Label
from kernelpac.notices import InputError, KernelpacWarning, ScarceDataWarning

# A recall that may flag most of the other rows too is of little use, although it is met.
_COSTLY_FALSE_ALARMS = 0.5


class Rehearsal(NamedTuple):
    """Scores of the pilot rows at some positions. They show which thresholds are worth trying."""

    scored: Scored
    positions: np.ndarray


@dataclass(frozen=True, eq=False)
class RuleBook:
    """Each subgroup's rules, and the ``general`` ones for rows of no known subgroup."""

    general: Rules
    by_subgroup: dict[str, Rules]

    def decisions(
        self, leads: np.ndarray, subgroups: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Each row's class, whether it is sure enough, and its set."""
        codes, is_sure, sets = self.general.decisions(leads)
        if subgroups is None:
            return codes, is_sure, sets
        for level in set(subgroups) & self.by_subgroup.keys():
            inside = subgroups == level
            codes[inside], is_sure[inside], own_sets = self.by_subgroup[level].decisions(leads[inside])
            if sets is not None:
                sets[inside] = own_sets
        return codes, is_sure, sets

    def mistakes(self, scored: Scored, subgroups: np.ndarray | None) -> np.ndarray:
        """A mask of the rows that their own rules get wrong, or that rounding could tip."""
        wrong = scored.mistakes(self.general)
        for level, rules in self.by_subgroup.items():
            inside = np.flatnonzero(subgroups == level)
            wrong[inside] = scored.at(inside).mistakes(rules)
        return wrong

    def accepting_nothing(self) -> "RuleBook":
        """The same classes and sets, with no answer sure enough."""
        by_subgroup = {level: replace(rules, acceptance=np.inf) for level, rules in self.by_subgroup.items()}
        return RuleBook(replace(self.general, acceptance=np.inf), by_subgroup)


def set_rules(
    targets: Targets,
    classes: np.ndarray,
    rehearsal: Rehearsal | None,
    scored: Scored,
    counted: CountedRows,
    *,
    n_draws: int,
    by: str,
    subgroups: np.ndarray | None,
    assumptions: tuple[str, ...],
) -> tuple[RuleBook, DecisionCertificate]:
    """Rules for the targets, from the ``scored`` counted rows. ``subgroups`` holds those of all the rows."""
    if rehearsal is None:
        rehearsal = Rehearsal(Scored.joined([], len(classes)), np.arange(0))
    if subgroups is None:
        rules, certificate = certified_rules(
            targets,
            classes.tolist(),
            rehearsal.scored,
            scored,
            counted.split,
            n_draws,
            counted.budget,
            assumptions,
        )
        return RuleBook(rules, {}), certificate
    by_subgroup, certificate = certified_subgroup_rules(
        targets,
        classes.tolist(),
        by,
        (rehearsal.scored, subgroups[rehearsal.positions]),
        scored,
        subgroups,
        counted.split,
        n_draws,
        counted.budget,
        assumptions,
    )
    # Nothing is known of a new subgroup, so none of its rows is accepted, and its sets hold every class.
    every_class = np.full(len(classes), -np.inf) if targets.coverage else None
    return RuleBook(Rules({}, np.inf, every_class), by_subgroup), certificate


def counted_mix(
    book: RuleBook, targets: Targets, scored: Scored, subgroups: np.ndarray | None, counted: CountedRows
) -> CountedMix | None:
    """The record of the ``scored`` counted rows under these rules. ``counted`` has a δ of its own."""
    # The promises within a class are repeated beside the limit at another mix, and keep their part of δ.
    shares = targets.delta_shares()
    kept = shares.get("min_recall", 0) + (
        shares["coverage"] if isinstance(targets.coverage, Mapping) and targets.coverage else 0
    )
    n_thresholds = len(targets.min_recall or ()) * max(1, len(book.by_subgroup))
    limits = limits_for_weakest_class(
        book.mistakes(scored, subgroups),
        scored.codes,
        scored.leads.shape[1],
        counted.split,
        counted.budget.spend(1 - kept),
        n_thresholds,
    )
    predicted, _, _ = book.decisions(scored.leads, subgroups)
    return CountedMix.of(
        expit(scored.leads), predicted, scored.unfamiliar, scored.codes, counted.split, limits
    )


def subgroups_of(X: RowsLike, by: str | int | None, known: Collection[str] = ()) -> np.ndarray | None:
    """Each row's value in the column ``by``, spelled as among the ``known`` ones. None without ``by``."""
    if by is None:
        return None
    if is_frame(X):
        table = as_pandas(X)
    elif np.ndim(X) == 2:
        table = pd.DataFrame(X)
    else:
        table = pd.DataFrame()
    if by in table.columns:
        return as_levels(table[by], known)
    if by in range(table.shape[1]):
        return as_levels(table.iloc[:, by], known)
    raise InputError(f"The rows have no column {by!r}.", "Give {by} a column of the table.")


def missed_and_costly_targets(
    certificate: DecisionCertificate, min_recall: Mapping[Label, float]
) -> list[KernelpacWarning]:
    """Findings on the targets that are missed, and on recalls that are met with many false alarms."""
    findings: list[KernelpacWarning] = []
    if certificate.shortfalls:
        findings.append(ScarceDataWarning(" ".join(certificate.shortfalls)))
    recall = certificate.recall or {}
    false_alarms = certificate.false_alarms or {}
    for name, target in min_recall.items():
        if recall.get(name, 0) >= target and false_alarms[name] > _COSTLY_FALSE_ALARMS:
            fact = (
                f"The recall of class {name!r} is met, but false alarms may reach "
                f"{rounded_up(100 * false_alarms[name])}% of the other rows. With few labels of a class, its "
                f"lowest scores set the threshold."
            )
            findings.append(ScarceDataWarning(fact, "Label more of that class, or lower {min_recall}."))
    return findings
