"""Learn a partition on the pilot, and certify it on the counted rows."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.certificates.clusters.bounds import cluster_certificate
from kernelpac.certificates.clusters.pixels import PixelCertificate
from kernelpac.certificates.clusters.statement import ClusterCertificate, covered_labels
from kernelpac.certificates.draws import DrawPlan
from kernelpac.certificates.grouped_rows import about_groups, equal_rows_of_each_group
from kernelpac.certificates.split import Split, fewest_for_clusters, split_rows
from kernelpac.core.clustering.partition import labels_and_leads
from kernelpac.estimators.certified_fit import CertifiedFit
from kernelpac.estimators.clustering.recipe import Recipe, n_clusters_after, rows_to_learn_from
from kernelpac.learners.clusters import ClusterModel, embedded


@dataclass(frozen=True, eq=False)
class CertifiedPartition:
    """A partition with the split that it came from, its certificate, and all rows embedded and scored."""

    fit: CertifiedFit
    model: ClusterModel
    certificate: ClusterCertificate
    points: Rows
    scores: np.ndarray

    @property
    def labels(self) -> np.ndarray:
        """Each row's cluster."""
        return labels_and_leads(self.scores)[0]

    @property
    def proven(self) -> np.ndarray:
        """Whether the certificate covers each row's label."""
        return covered_labels(self.certificate, self.scores)


def certified_partition(
    recipe: Recipe, rows: Rows, plan: DrawPlan, n_pilot: int, confidence: float, rng: np.random.Generator
) -> CertifiedPartition:
    """Learn from ``n_pilot`` draws and count the others, with all that the plan has to say of them."""
    split_rule = partial(_split, n_pilot)
    fit = CertifiedFit.start(
        rows, None, plan, rng, confidence=confidence, split_rule=split_rule, preprocessor=recipe.preprocessor
    )
    n_clusters = n_clusters_after(fit.preprocessor, recipe.n_clusters)
    model = recipe.learn(fit.pilot.rows, rng, n_clusters)

    points = embedded(fit.encoded, model.embedding)
    kernel_name = str(model.directions.basis.kernel)
    if model.embedding is not None:
        points = points.cached(8 * model.n_clusters, "Embedding rows")
        kernel_name += " on the learned neighbour embedding"
    certificate = cluster_certificate(
        model.directions,
        model.rotation,
        points[fit.split.pilot],
        points[fit.split.counted],
        kernel_name,
        fewest_for_clusters(model.n_clusters if recipe.embeds else None),
        fit.counted().budget,
        rng,
    )
    certificate = replace(about_groups(certificate, plan.draws), one_asked_for=recipe.n_clusters == 1)
    certificate = plan.stated_in(certificate)
    if plan.unit == "pixel":
        certificate = PixelCertificate.of(certificate)
    return CertifiedPartition(fit, model, certificate, points, model.scores.of(points, "Labelling"))


def _split(n_pilot: int, plan: DrawPlan, rng: np.random.Generator) -> Split:
    """The pilot's groups keep their rows, and each counted group gives one at random."""
    split = split_rows(plan.n_rows, n_pilot, rng, plan.draws)
    counted = equal_rows_of_each_group(split.counted, plan.draws, rng)
    return Split(rows_to_learn_from(split.pilot, plan, rng), counted)
