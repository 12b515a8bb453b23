"""The steps of a fit: certify a partition, check it, and learn it again from all rows if no label is left."""

from dataclasses import replace

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.certificates.draws import DrawPlan
from kernelpac.certificates.split import cluster_pilot_size, needs_every_row, pilot_size
from kernelpac.estimators.clustering.certified_partition import CertifiedPartition, certified_partition
from kernelpac.estimators.clustering.recipe import Recipe
from kernelpac.estimators.clustering.refits import Original, Refits
from kernelpac.estimators.clustering.withholding import with_clusters_withheld


def confirmed_partition(
    recipe: Recipe, rows: Rows, plan: DrawPlan, confidence: float, refits: Refits, rng: np.random.Generator
) -> CertifiedPartition:
    """The partition to keep. The ``refits`` are left ready to check it.

    Giving up the split may depend on every row, since the certificate that is left cannot be false.
    """

    def learned_from(n_pilot: int) -> CertifiedPartition:
        partition = certified_partition(recipe, rows, plan, n_pilot, confidence, rng)
        refits.check(Original(partition.fit.encoded, partition.model.n_clusters))
        return replace(partition, certificate=with_clusters_withheld(partition, refits, rng))

    n_draws = plan.n_draws
    if not recipe.embeds:
        return learned_from(pilot_size("kernel clusters", n_draws))
    n_pilot = cluster_pilot_size(n_draws, recipe.n_clusters)
    # A photo is drawn from again if one region is found, which is free only while the pilot alone decides.
    if n_pilot == n_draws or plan.unit == "pixel" or not needs_every_row(n_draws, recipe.n_clusters):
        return learned_from(n_pilot)
    try:
        on_pilot = learned_from(n_pilot)
    except ValueError:
        # A user's preprocessor may need all the rows, to know every category. Any other error comes again.
        return learned_from(n_draws)
    if on_pilot.proven.any():
        return on_pilot
    return _with_reason_of(on_pilot, learned_from(n_draws))


def _with_reason_of(given_up: CertifiedPartition, whole: CertifiedPartition) -> CertifiedPartition:
    """If the checks withheld every label, say so, and promise nothing of more rows."""
    earlier = given_up.certificate
    if not earlier.withholds_all or given_up.model.n_clusters != whole.model.n_clusters:
        return whole
    # The two fits number their clusters differently, so only a reason that holds for all carries over.
    not_apart = earlier.withheld if earlier.is_one_cloud else ()
    certificate = replace(whole.certificate, withheld=earlier.withheld, not_apart=not_apart, n_needed=None)
    return replace(whole, certificate=certificate)
