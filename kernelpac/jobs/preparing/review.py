"""A person's check: draw images that the clusters never see, and see that each gets an answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from kernelpac.certificates.classification import UNANSWERED
from kernelpac.certificates.split import split_rows
from kernelpac.core.streams import stream
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.labels_csv import EarlierLabels, review_origins
from kernelpac.jobs.preparing.plans import plan_of
from kernelpac.notices import InputError, ScarceDataWarning, warn


@dataclass(frozen=True)
class SetAside:
    """Positions of the items to fit and of those to review, with the latter's origins in labels.csv."""

    fitted: np.ndarray
    review: np.ndarray
    places: Sequence[str] = ()


def set_aside_for_review(data: Dataset, n: int, seed: int, earlier: EarlierLabels | None = None) -> SetAside:
    """``n`` random draws, or those of the ``earlier`` work.

    A draw is a picture with its copies, or a group. The person is asked about one random image of each.
    """
    if not isinstance(n, Integral) or isinstance(n, bool) or n < 0:
        raise InputError(f"{n!r} is not a number of images.", "Give {review} a whole number, such as 150.")
    if n and not data.has_images:
        raise InputError(f"{data.source} holds no images to look at.", "Leave {review} out.")
    if earlier is not None and earlier.review_size:
        if n not in (0, earlier.review_size):
            raise InputError(
                f"{earlier.file} has a review of {earlier.review_size:,}, whose size was fixed at the start.",
                "Leave {review} out. For a larger one, certify on fresh images.",
            )
        return _as_before(data, earlier, seed)
    if not n:
        return SetAside(np.arange(len(data)), np.empty(0, int))
    if earlier is not None and (earlier.labels != "").any():
        raise InputError(
            "These labels were shaped by all the images, so none is left to test them on.",
            "Give {review} at the start, or leave it out and certify on fresh images.",
        )
    plan = plan_of(data)
    n_draws = plan.n_draws
    if n > n_draws - 2:
        unit = "distinct images" if data.groups is None else "groups"
        raise InputError(
            f"{data.source} has {n_draws:,} {unit}, too few to review {n:,} and cluster the rest.",
            "Lower {review}.",
        )
    rng = stream("review", seed)
    split = split_rows(len(data), n_draws - n, rng, plan.draws)
    asked = rng.permutation(split.counted[split.random_row_of_each_draw()])
    return SetAside(split.pilot, asked, review_origins(n))


def _as_before(data: Dataset, earlier: EarlierLabels, seed: int) -> SetAside:
    """The earlier review, with its share of any added images. All that shares a draw with it stays aside."""
    draws = plan_of(data).draws
    if draws is None:
        draws = np.arange(len(data))
    origins = review_origins(earlier.review_size)
    before = dict(zip(earlier.review.tolist(), earlier.review_origins, strict=True))
    entering = _added_to_review(earlier, draws, origins, seed)
    leaving = [item for item, origin in before.items() if origin in entering.values()]
    now = {item: origin for item, origin in before.items() if item not in leaving} | entering
    review = np.array(sorted(now, key=lambda item: int(now[item].split()[1])), int)
    is_still_withheld = earlier.is_withheld & ~np.isin(draws, draws[leaving])
    aside = is_still_withheld | np.isin(draws, draws[review])
    return SetAside(np.flatnonzero(~aside), review, [now[item] for item in review.tolist()])


def _added_to_review(
    earlier: EarlierLabels, draws: np.ndarray, origins: Sequence[str], seed: int
) -> dict[int, str]:
    """The added images that take over places in the review, each with its origin.

    A random sample of the whole collection would hold a hypergeometric number of added draws, and a random
    sample of the earlier ones. So many random places go to random added draws, which have shaped no label.
    """
    earlier_draws = np.unique(draws[~earlier.is_new])
    added = np.setdiff1d(draws, earlier_draws)
    if not len(added):
        return {}
    n_absent = int(np.sum(earlier.absent["origin"] != "withheld"))
    n_earlier = max(len(earlier_draws) + n_absent, len(origins))
    # Each addition has a stream of its own.
    rng = stream(f"review of {len(added)} after {n_earlier}", seed)
    n_entering = rng.hypergeometric(len(added), n_earlier, len(origins))
    chosen = rng.choice(added, n_entering, replace=False)
    places = rng.choice(len(origins), n_entering, replace=False)
    return {
        int(rng.choice(np.flatnonzero(draws == draw))): origins[place]
        for draw, place in zip(chosen, places, strict=True)
    }


def check_answered(labels: np.ndarray, n_lost: int = 0, *, all_needed: bool) -> None:
    """Tell of review images without a label, or refuse them. ``n_lost`` more were drawn, and are gone."""
    n_unanswered = np.sum(labels == UNANSWERED) + n_lost
    if not n_unanswered:
        return
    fact = f"Review images without an answer: {n_unanswered:,} of {len(labels) + n_lost:,}."
    remedy = "label them, and save again."
    if n_lost:
        fact += f" For {n_lost:,} of them, the image, its line or its origin is gone."
        remedy = f"restore the images, {remedy}"
    if all_needed:
        raise InputError(fact, f"{{max_error}}, {{min_recall}} and {{coverage}} need them all: {remedy}")
    warn(ScarceDataWarning(f"{fact} They count as errors.", remedy.capitalize()))
