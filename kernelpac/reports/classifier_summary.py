"""A classifier's result in words: the headline, and the lines for a terminal."""

import numpy as np

from kernelpac.certificates.base import percent_down, percent_up
from kernelpac.certificates.decisions.statement import DecisionCertificate
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.notices import as_flag_and_keyword
from kernelpac.reports.classifier_advice import classes_in_words, next_steps
from kernelpac.reports.classifier_findings import ClassifierFindings, Evaluation
from kernelpac.reports.decisions import certified_point
from kernelpac.reports.page import percent
from kernelpac.reports.weak_classes import little_known_classes, weakest_class


def classifier_finding(findings: ClassifierFindings) -> str:
    """The result in a sentence or two. These are observations, and promise nothing."""
    evaluation = findings.evaluation
    certificate = findings.certificate
    if evaluation.accepted_share and evaluation.part != "training":
        text = _work_saved(evaluation.accepted_share, evaluation.items.noun)
    else:
        text = _accuracy_in_words(findings)
    little_known = little_known_classes(evaluation)
    # A class that is already named with its few rows needs no second sentence.
    little_known = {name: n for name, n in little_known.items() if f" {n} in class “{name}”" not in text}
    if little_known:
        text += f" {_little_is_known(evaluation, little_known)}"
    if isinstance(certificate, DecisionCertificate) and certificate.shortfalls:
        text += " Not every target could be met."
    return text


def _accuracy_in_words(findings: ClassifierFindings) -> str:
    evaluation = findings.evaluation
    n = len(evaluation.truth)
    noun = evaluation.items.noun
    right = _share_right(evaluation.error)
    if evaluation.part == "training":
        return f"Of its {n:,} training {noun}, the model gets {right} right; expect less on new ones."
    decisions = findings.certificate if isinstance(findings.certificate, DecisionCertificate) else None
    # Held-out rows set the thresholds of a model's decisions.
    unseen = not (decisions and evaluation.part == "held-out")
    rows = f"{noun} that it never saw" if unseen and findings.own_model else f"{evaluation.part} {noun}"
    text = f"Of {n:,} {rows}, the model gets {right} right"
    unit = findings.certificate.unit if findings.certificate and evaluation.part != "test" else ""
    if unit == "row":
        text += ", counting copies once"
    elif unit != "stretch" and evaluation.groups is not None and evaluation.groups.max() + 1 < 0.9 * n:
        text += " in an average group"
    weakest = weakest_class(evaluation)
    if evaluation.favoured:
        text += f". {_recall_in_words(evaluation)}"
    elif weakest is not None and weakest.is_mostly_missed:
        found = f"only {weakest.n_found:,}" if weakest.n_found else "none"
        text += f", but it finds {found} of the {weakest.n:,} in class “{weakest.name}”"
    elif evaluation.error >= evaluation.majority_error - 1e-12:
        text += ", which is no better than always guessing the commonest class"
    return f"{text}."


def _little_is_known(evaluation: Evaluation, sizes: dict[str, int]) -> str:
    most = max(sizes.values())
    noun = evaluation.items.noun
    if not most:
        return f"Nothing is known of {classes_in_words(list(sizes))}: no such {noun} were tried."
    rows_of_classes = np.isin(evaluation.truth, [evaluation.classes.index(name) for name in sizes])
    draws = noun if rows_of_classes.sum() == sum(sizes.values()) else "groups"
    count = f"{most} {draws if most > 1 else draws[:-1]}"
    tried = f"only {count} of it" if len(sizes) == 1 else f"at most {count} of each"
    return f"Little is known of {classes_in_words(list(sizes))}: the model was tried on {tried}."


def _recall_in_words(evaluation: Evaluation) -> str:
    name = evaluation.favoured[0]
    code = evaluation.classes.index(name)
    members = evaluation.truth == code
    claimed = evaluation.predicted == code
    return (
        f"It finds {np.sum(members & claimed):,} of the {members.sum():,} in class “{name}”, "
        f"with false alarms on {np.sum(claimed & ~members):,} of the others"
    )


def _work_saved(share: float, noun: str) -> str:
    """The share of accepted answers, in tenths unless those would read as none or all."""
    if share > 0.995:
        return f"The model can label nearly all {noun} by itself."
    out_of = 10 if 0.05 < share < 0.95 else 100
    count = round(share * out_of)
    amount = f"about {count}" if count else "fewer than 1"
    return (
        f"The model can label {amount} {noun if count > 1 else noun[:-1]} in {out_of} by itself. "
        "The rest go to a person."
    )


def behind_headline(findings: ClassifierFindings) -> str:
    """The figures for which the headline of a model that abstains has no room."""
    evaluation = findings.evaluation
    if not evaluation.accepted_share or evaluation.part == "training":
        return ""
    wrong = evaluation.truth != evaluation.predicted
    error = np.average(wrong, weights=evaluation.weights * evaluation.accepted)
    return (
        f"{_accuracy_in_words(findings)} It accepts {percent(evaluation.accepted_share)} of its answers, "
        f"and {_share_right(error)} of those are right."
    )


def classifier_lines(findings: ClassifierFindings) -> list[str]:
    """What a terminal shows after the result and the guarantee. The next step comes last."""
    lines = [why_figures_differ(findings)]
    if findings.test_certificate is not None:
        lines.append(f"From the test data, separately: {findings.test_certificate}")
    lines.append(weakest_in_words(findings.evaluation))
    if findings.companion is not None:
        lines.append(_catoni_line(findings.companion))
    lines += findings.remarks
    lines += [f"Next: {step.text(as_flag_and_keyword)}" for step in next_steps(findings)[:1]]
    return [line for line in lines if line]


def why_figures_differ(findings: ClassifierFindings) -> str:
    """A sentence for figures that would seem to contradict each other, if there are any."""
    certificate = findings.certificate
    if certificate is None:
        return ""
    if findings.evaluation.part == "test" and findings.evaluation.error > certificate.bound:
        return (
            "The guarantee is about data like the training part. The test part does worse, "
            "by chance or because it is of another kind."
        )
    point = certified_point(certificate)
    if point is not None and point[1] > certificate.bound:
        return (
            f"The {percent_up(point[1])} is the target that you set. "
            "The model does better than that even over all its answers."
        )
    return ""


def weakest_in_words(evaluation: Evaluation) -> str:
    """A sentence on the weakest class, if there is one."""
    weakest = weakest_class(evaluation)
    if weakest is None:
        return ""
    found = f"{weakest.n_found:,}" if weakest.n_found else "none"
    return (
        f"The weakest class is “{weakest.name}”: the model finds {found} of its {weakest.n:,} "
        f"{evaluation.items.noun}, and most often mistakes it for “{weakest.taken_for}”."
    )


def _catoni_line(companion: RiskCertificate) -> str:
    limit = "no limit below 100%" if companion.vacuous else f"at most {percent_up(companion.bound)} error"
    return f"Catoni's margin bound, for a second model that was fitted only to show it: {limit}."


def _share_right(error: float) -> str:
    # One wrong answer in thousands must not read as 100%.
    return percent_down(1 - error) if error < 0.001 else percent(1 - error)
