"""What ``features="auto"`` makes of photos: which views describe them, and how much each counts."""

from dataclasses import replace

import numpy as np

from kernelpac.blocks import stage
from kernelpac.certificates.draws import Evidence
from kernelpac.core.streams import stream
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.images.views import model_files, view_columns, view_of, with_views
from kernelpac.estimators.name_scores import NameScores
from kernelpac.images.networks.files import SIGLIP_MODEL
from kernelpac.images.networks.texts import embed_class_names, reads_text
from kernelpac.learners import view_blend

# Names must get this share of the sample right, each class counting alike. Below it, a bound on
# their scores would not be worth the time of a second fit.
_MIN_ACCURACY_OF_NAMES = 0.8
# The first choice is among the blends, and the second whether to use the names.
CHOICES_FOR_CLASSES = Evidence(n_options=2 * view_blend.N_BLENDS_WITH_LABELS)
# The dear view is added, or it is not.
CHOICES_FOR_CLUSTERS = Evidence(n_options=2)


def has_views_to_choose(data: Dataset) -> bool:
    """Whether the data holds photos whose features the user left open, and that still are."""
    is_combined = data.features is not None and data.features.kind == "combined"
    return is_combined and not data.named_features and data.view_shares is None


def with_views_for_classes(data: Dataset, pilot: np.ndarray, seed: int) -> Dataset:
    """The data described by the views that classify a sample of the ``pilot`` rows best."""
    if not has_views_to_choose(data):
        return data
    sample = _labelled_sample(data, pilot, seed)
    at_hand = _views(sample)
    if len(sample) < view_blend.MIN_ROWS:
        return with_views(data, dict.fromkeys(at_hand, 1 / len(at_hand)))
    stage("Choosing features")
    labels = np.asarray(sample.labels)
    blend = view_blend.blend_for_classes(
        list(at_hand.values()), labels, lambda: view_of(sample, SIGLIP_MODEL)
    )
    return with_views(data, dict(zip([*at_hand, SIGLIP_MODEL], blend.shares, strict=True)))


def with_views_for_clusters(data: Dataset, k: int | None, seed: int) -> Dataset:
    """The data with the dear view too, unless its clusters are clear without. The learner picks from all."""
    if not has_views_to_choose(data):
        return data
    rng = stream("sample for the choice of views", seed)
    at_hand = _views(_sample_of_originals(data, rng))
    names = list(at_hand)
    stage("Choosing features")
    if view_blend.clusters_need_dear_view(at_hand[names[0]], k, rng):
        names.append(SIGLIP_MODEL)
    return with_views(data, dict.fromkeys(names, 1 / len(names)))


def with_views_for_labelling(data: Dataset, seed: int) -> Dataset:
    """The data described by just the views that a clustering would use."""
    if not has_views_to_choose(data):
        return data
    data = with_views_for_clusters(data, None, seed)
    rng = stream("sample for the views that agree", seed)
    at_hand = _views(_sample_of_originals(data, rng))
    is_used = view_blend.views_that_agree(list(at_hand.values()), None, rng)
    return with_views(data, dict(zip(at_hand, is_used / is_used.sum(), strict=True)))


def view_starts(data: Dataset) -> tuple[int, ...]:
    """The column at which each view after the first begins."""
    if data.features is None:
        return ()
    return tuple(columns.start for columns in view_columns(data.features).values())[1:]


def name_scores_for(data: Dataset, names: list[str]) -> NameScores | None:
    """An unfitted step that scores these names, if a model that reads text describes the images."""
    if data.features is None:
        return None
    for view, files in model_files(data.features).items():
        if reads_text(files):
            vectors = dict(zip(names, embed_class_names(files, names), strict=True))
            return NameScores(vectors, view_columns(data.features)[view].start)
    return None


def helpful_name_scores(data: Dataset, pilot: np.ndarray, seed: int) -> NameScores | None:
    """The scores of the classes' own names, if those alone classify a sample of the ``pilot`` rows well."""
    names = np.unique(np.asarray(data.labels)).tolist()
    if len(pilot) < view_blend.MIN_ROWS or not all(map(_is_word, names)):
        return None
    scores = name_scores_for(data, names)
    if scores is None:
        return None
    sample = _labelled_sample(data, pilot, seed)
    labels = np.asarray(sample.labels)
    trial = NameScores(**scores.get_params()).fit(sample.rows, labels)
    is_right = np.array(trial.names_)[trial.transform(sample.rows).argmax(axis=1)] == labels
    accuracy = np.mean([is_right[labels == name].mean() for name in trial.names_])
    return scores if accuracy >= _MIN_ACCURACY_OF_NAMES else None


def _is_word(name: object) -> bool:
    return isinstance(name, str) and any(letter.isalpha() for letter in name)


def _labelled_sample(data: Dataset, pilot: np.ndarray, seed: int) -> Dataset:
    """Some of the pilot's distinct images. A copy would be told by its original, in any view."""
    distinct = pilot if data.copies is None else pilot[np.unique(data.copies[pilot], return_index=True)[1]]
    rng = stream("sample for the choice of views", seed)
    chosen = distinct[view_blend.sample_of_every_class(np.asarray(data.labels)[distinct], rng)]
    return replace(data.take(np.sort(chosen)), test=None, unlabelled=None)


def _sample_of_originals(data: Dataset, rng: np.random.Generator) -> Dataset:
    return data.take(np.sort(rng.permutation(data.originals)[: view_blend.MAX_ROWS]))


def _views(data: Dataset) -> dict[str, np.ndarray]:
    assert data.features is not None
    return {name: np.asarray(data.rows[:, columns]) for name, columns in view_columns(data.features).items()}
