"""A person's check: draw images that the clusters never see, and later bound a classifier's error on them."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from kernelpac.certificates.classification import new_rows_certificate
from kernelpac.certificates.split import count_draws, split_rows
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.images.sorted_labels import UNANSWERED
from kernelpac.estimators.classification.certified_classifier import CertifiedClassifier
from kernelpac.estimators.inputs import group_codes
from kernelpac.estimators.seen_rows import SeenRows
from kernelpac.jobs.checking.evaluation import noticed_overlap
from kernelpac.jobs.checking.mistakes import review_labels
from kernelpac.notices import DependenceWarning, InputError, ScarceDataWarning, blamed_on, warn
from kernelpac.reports.classifier import LabelReview
from kernelpac.reports.items import Items
from kernelpac.reports.sorting import Sorting

_BLIND_CHECK = (
    "The person who labelled the review images saw no guess for them, and no label, of those or of the "
    "other images, was changed to suit a model's answers or mistakes on them."
)


def set_aside_for_review(data: Dataset, n: int, seed: int) -> tuple[Dataset, Sorting | None]:
    """The data without ``n`` random draws, and, for images, all that the page needs to sort them.

    A draw is a picture with its copies, or a group. The person is asked about one random image of each.
    """
    if not isinstance(n, Integral) or isinstance(n, bool) or n < 0:
        raise InputError(f"{n!r} is not a number of images.", "Give {review} a whole number, such as 150.")
    if data.images is None:
        if n:
            raise InputError(f"{data.source} holds no images to look at.", "Leave {review} out.")
        return data, None
    draws = group_codes(data.draws, len(data))
    n_draws = count_draws(len(data), draws)
    if n > n_draws - 2 and n:
        unit = "distinct images" if data.groups is None else "groups"
        raise InputError(
            f"{data.source} has {n_draws:,} {unit}, too few to review {n:,} and cluster the rest.",
            "Lower {review}.",
        )
    # A stream of its own: the fit draws its split from the bare seed.
    rng = np.random.default_rng(np.random.SeedSequence(seed).spawn(1)[0])
    split = split_rows(len(data), n_draws - n, rng, draws)
    asked = rng.permutation(split.counted[split.random_row_of_each_draw()])
    sorting = Sorting(Items(data.items, data.images), split.pilot, asked, data.copies, data.groups)
    return data.take(split.pilot) if n else data, sorting


def fit_and_count_review(model: Any, data: Dataset, checked: np.ndarray) -> LabelReview:
    """Fit on the images outside the mask ``checked``, and give the model a certificate from those inside.

    Returns the disputed labels among the former. The person's answers are not up for correction.
    """
    assert data.labels is not None
    has_rules = isinstance(model, CertifiedClassifier)
    n_unanswered = int(np.sum(data.labels[checked] == UNANSWERED))
    unanswered = f"Review images without an answer: {n_unanswered:,} of {checked.sum():,}."
    if n_unanswered and has_rules:
        raise InputError(
            unanswered, "{max_error}, {min_recall} and {coverage} need them all: label them, and save again."
        )
    if n_unanswered:
        warn(ScarceDataWarning(f"{unanswered} They count as errors.", "Label them, and save again."))

    related = checked if data.draws is None else np.isin(data.draws, data.draws[checked])
    doubts = _doubts_from_relatives(int(np.sum(related & ~checked)))
    positions = np.flatnonzero(checked)
    rest, review = data.take(np.flatnonzero(~related)), data.take(positions)
    if len(np.unique(data.labels[~related])) < 2:
        raise ValueError(f"Outside the review, {data.source} has fewer than two classes. Sort it into more.")
    svm = (model.estimator if has_rules else model).set_params(certificate=None)
    with blamed_on(data.source):
        svm.fit(rest.X, rest.labels, rest.draws)
    # Numbers that join copies mean nothing outside one part of the data.
    svm.seen_ = replace(svm.seen_.with_groups(rest.groups), mostly_single=True)
    disputed = review_labels(svm, rest, model.random_state)

    if has_rules:
        svm.seen_ = svm.seen_.with_groups(None)
        with blamed_on(data.source):
            model.set_params(prefit=True).fit(review.X, review.labels, review.draws)
        certificate, counted = model.certificate_, model.counted_rows_
    else:
        overlap = noticed_overlap(svm, review, review.X, "the review")
        wrong = (svm.predict(review.X) != review.labels) | (review.labels == UNANSWERED)
        certificate = new_rows_certificate(wrong, overlap, svm.confidence)
        counted = overlap.new.counted
    scope = "Errors are counted against a person's labels, given to random images without seeing a guess."
    if n_unanswered:
        scope += f" Those left unanswered count as errors: {n_unanswered:,}."
    model.certificate_ = certificate.qualified(assumptions=[_BLIND_CHECK], doubts=doubts, scope=[scope])
    model.counted_rows_ = positions[counted]
    given, encoded = model._given_and_encoded(data.X)
    model.seen_ = SeenRows.of(given, encoded, mostly_single=True)
    return disputed


def _doubts_from_relatives(n: int) -> list[str]:
    if not n:
        return []
    doubt = f"{n:,} of the clustered images are copies of a review image or share its group"
    warn(
        DependenceWarning(
            f"{doubt}. They are left out of training, but they shaped the clusters.",
            "Cluster and train with the same {groups}, {group_by_folder} and {no_copy_detection}.",
        )
    )
    return [doubt]
