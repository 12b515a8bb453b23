"""Choose, on the pilot alone, which sets of clusters to try to certify.

The eigenvalues are about the clusters' shares, so one tiny cluster would close the gap for all.
"""

import numpy as np

# A cluster's margin is the root of its energy less the root of the noise, in counted rows. The gap opens
# at about 3, and a margin varies by 0.5. Pilot rows look sharper than new ones, so safer sets are tried too.
_MARGINS = (3.0, 4.3, 6.5)
# One cluster alone divides nothing.
_FEWEST_STRONG = 2


def sets_to_try(scores: np.ndarray, k: int, n_counted: int) -> list[np.ndarray]:
    """Up to three nested sets of clusters, the largest first.

    ``scores`` are the pilot's, along the k clusters' directions and then along the further ones.
    """
    labels = np.abs(scores[:, :k]).argmax(axis=1)
    counted_per_row = n_counted / len(scores)
    energies = counted_per_row * np.square(scores[:, :k]).sum(axis=0)
    order = np.argsort(-energies, kind="stable")

    further = scores[:, k:]
    left_over = np.zeros((further.shape[1], further.shape[1]))
    margins = np.zeros(k)
    for rank, cluster in enumerate(order):
        members = further[labels == cluster]
        left_over += members.T @ members
        noise = counted_per_row * np.linalg.eigvalsh(left_over).max(initial=0)
        margins[rank] = np.sqrt(energies[cluster]) - np.sqrt(noise + 1)

    sizes = {int(np.count_nonzero(margins >= margin)) for margin in _MARGINS}
    usable = sorted((size for size in sizes if size >= _FEWEST_STRONG), reverse=True)
    return [np.sort(order[:size]) for size in usable or [k]]
