"""What to do next with a classifier, in the same words for the terminal and the page."""

import shlex
from dataclasses import dataclass

from kernelpac.certificates.decisions.statement import DecisionCertificate
from kernelpac.notices import Option, Spelling
from kernelpac.reports.classifier_findings import ClassifierFindings
from kernelpac.reports.weak_classes import little_known_classes, weakest_class

# A sentence names at most this many classes, and counts any more.
_MOST_NAMED = 3


@dataclass(frozen=True)
class Step:
    """Advice, around the option or the command that the reader types."""

    before: str
    typed: Option | str = ""
    after: str = ""

    def code(self, spelling: Spelling) -> str:
        """What to type, as this reader writes it."""
        return self.typed if isinstance(self.typed, str) else spelling(self.typed)

    def text(self, spelling: Spelling) -> str:
        """The whole of it."""
        return f"{self.before}{self.code(spelling)}{self.after}"


def next_steps(findings: ClassifierFindings) -> list[Step]:
    """The advice that applies, the most pressing first."""
    if findings.is_contradicted:
        noun = findings.evaluation.items.noun
        return [Step(f"Label more {noun} like these, and give them all to ", "kernelpac train", ".")]
    steps = [
        _get_a_guarantee(findings),
        _check_labels(findings),
        _find_weakest_class(findings),
        _label_little_known_classes(findings),
        _abstain(findings),
        _use_the_model(findings),
        _tighten_the_guarantee(findings),
    ]
    return [step for step in steps if step is not None]


def classes_in_words(names: list[str]) -> str:
    """Such as "classes “a” and “b”", or "12 classes"."""
    quoted = [f"“{name}”" for name in names]
    if len(names) == 1:
        return f"class {quoted[0]}"
    if len(names) > _MOST_NAMED:
        return f"{len(names):,} classes"
    return f"classes {', '.join(quoted[:-1])} and {quoted[-1]}"


def _get_a_guarantee(findings: ClassifierFindings) -> Step | None:
    certificate = findings.certificate
    if findings.evaluation.part != "training" or not (certificate is None or certificate.vacuous):
        return None
    noun = findings.evaluation.items.noun
    return Step(f"For a guarantee, give new labelled {noun} to ", "kernelpac certify", ".")


def _check_labels(findings: ClassifierFindings) -> Step | None:
    count = 0 if findings.review is None else findings.review.n_likely_wrong
    if not count:
        return None
    labels = "label that looks" if count == 1 else f"{count:,} labels that look"
    return Step(f"Check the {labels} wrong, in the report or in mistakes.csv.")


def _find_weakest_class(findings: ClassifierFindings) -> Step | None:
    evaluation = findings.evaluation
    noun = evaluation.items.noun
    if (target := findings.recall_target) is not None:
        option = Option(
            "min_recall",
            value=shlex.quote(f"{target.name}={target.min_recall}"),
            literal=repr({target.name: target.min_recall}),
        )
        return Step(
            f"To find at least {target.min_recall:.0%} of “{target.name}”, train with ",
            option,
            f". The price is false alarms, on an estimated {target.false_alarms:.0%} of the other {noun}.",
        )
    weakest = weakest_class(evaluation)
    if weakest is not None and weakest.taken_for in evaluation.favoured:
        return Step(f"For fewer false alarms of “{weakest.taken_for}”, lower ", Option("min_recall"), ".")
    if weakest is not None and weakest.is_mostly_missed and findings.own_model:
        return Step(f"To find more of class “{weakest.name}”, label more {noun} from the same source.")
    return None


def _label_little_known_classes(findings: ClassifierFindings) -> Step | None:
    evaluation = findings.evaluation
    names = list(little_known_classes(evaluation))
    weakest = weakest_class(evaluation)
    # A class that is mostly missed has this advice already.
    if not names or (weakest is not None and weakest.is_mostly_missed and findings.own_model):
        return None
    # Rows that are picked for their class would change the source that the guarantee is about.
    return Step(
        f"To learn more of {classes_in_words(names)}, label more {evaluation.items.noun} "
        "from the same source."
    )


def _abstain(findings: ClassifierFindings) -> Step | None:
    target = findings.error_target
    if target is None:
        return None
    share = str(target.max_error)
    has_target = isinstance(findings.certificate, DecisionCertificate)
    goal = "For a target that can be met" if has_target else "For fewer errors"
    return Step(
        f"{goal}, {'train' if findings.own_model else 'audit'} with ",
        Option("max_error", value=share, literal=share),
        f". The model would answer an estimated {round(10 * target.accepted_share)} in 10 by itself, "
        "and leave the rest to a person.",
    )


def _use_the_model(findings: ClassifierFindings) -> Step | None:
    if not findings.own_model:
        return None
    evaluation = findings.evaluation
    noun = evaluation.items.noun
    certificate = findings.certificate
    if isinstance(certificate, DecisionCertificate):
        if findings.error_target is not None:
            return None
        if certificate.shortfalls:
            return Step("Do what the missed target takes, as said above, or train without it.")
    elif evaluation.error >= evaluation.majority_error:
        clues = "pictures that show" if evaluation.items.has_images else "columns that tell"
        return Step(f"To beat a plain guess, the model needs more {noun}, or {clues} the classes apart.")
    return Step(f"To label new {noun}, give them and the model to ", "kernelpac predict", ".")


def _tighten_the_guarantee(findings: ClassifierFindings) -> Step | None:
    certificate = findings.certificate
    evaluation = findings.evaluation
    n_more = findings.rows_to_halve_gap
    if not n_more or certificate is None or isinstance(certificate, DecisionCertificate):
        return None
    draws = evaluation.items.noun if evaluation.groups is None or certificate.unit == "picture" else "groups"
    gain = "would halve the gap between the error that is observed and its limit."
    if evaluation.part == "fresh":
        return Step(f"Roughly {n_more:,} more labelled {draws}, added to these, {gain}")
    # The rows that training held out cannot be counted again, so the new ones must do alone.
    n_new = int(float(f"{n_more + certificate.n:.2g}"))
    return Step(f"Roughly {n_new:,} new labelled {draws}, given to ", "kernelpac certify", f", {gain}")
