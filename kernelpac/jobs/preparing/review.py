"""A person's check: draw images that the clusters never see, and see that each gets an answer."""

from numbers import Integral

import numpy as np

from kernelpac.certificates.split import split_rows
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.images.sorted_labels import UNANSWERED
from kernelpac.jobs.preparing.plans import plan_of
from kernelpac.notices import InputError, ScarceDataWarning, warn
from kernelpac.reports.items import Items
from kernelpac.reports.sorting import Sorting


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
    plan = plan_of(data)
    draws, n_draws = plan.draws, plan.n_draws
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
    sorting = Sorting(
        Items(data.items, data.images), split.pilot, asked, data.copies, data.groups, data.named_features
    )
    return data.take(split.pilot) if n else data, sorting


def check_answered(labels: np.ndarray, n_lost: int = 0, *, all_needed: bool) -> None:
    """Tell of review images without a label, or refuse them. ``n_lost`` more were drawn, and are gone."""
    if not (n_unanswered := np.sum(labels == UNANSWERED) + n_lost):
        return
    fact = f"Review images without an answer: {n_unanswered:,} of {len(labels) + n_lost:,}."
    remedy = "label them, and save again."
    if n_lost:
        fact += f" For {n_lost:,} of them, the image, its line or its origin is gone."
        remedy = f"restore the images, {remedy}"
    if all_needed:
        raise InputError(fact, f"{{max_error}}, {{min_recall}} and {{coverage}} need them all: {remedy}")
    warn(ScarceDataWarning(f"{fact} They count as errors.", remedy.capitalize()))
