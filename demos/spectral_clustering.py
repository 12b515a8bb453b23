"""The comparison on toy data sets from scikit-learn's gallery, with only the estimator changed."""

import warnings

import numpy as np
from figure_file import save
from matplotlib.figure import Figure
from sklearn.cluster import SpectralClustering
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kernelpac import EigenClustering

N_ROWS = 500
round_blobs, blob = make_blobs(N_ROWS, random_state=170)
DATA = {
    "rings": make_circles(N_ROWS, factor=0.5, noise=0.05, random_state=30),
    "moons": make_moons(N_ROWS, noise=0.05, random_state=30),
    "unequal spreads": make_blobs(N_ROWS, cluster_std=[1.0, 2.5, 0.5], random_state=170),
    "stretched": (round_blobs @ [[0.6, -0.6], [-0.4, 0.8]], blob),
    "blobs": make_blobs(N_ROWS, random_state=30),
}

figure = Figure(figsize=(14, 6), layout="constrained")
for column, (name, (X, truth)) in zip(figure.subplots(2, len(DATA)).T, DATA.items(), strict=True):
    n_clusters = len(np.unique(truth))
    theirs = SpectralClustering(n_clusters, affinity="nearest_neighbors", random_state=0)
    ours = EigenClustering(n_clusters, random_state=0)
    for axes, model in zip(column, (theirs, ours), strict=True):
        with warnings.catch_warnings():
            # Clusters that lie apart are what we are looking for.
            warnings.filterwarnings("ignore", "Graph is not fully connected")
            labels = make_pipeline(StandardScaler(), model).fit_predict(X)
        axes.scatter(*X.T, c=labels, cmap="tab10", vmin=0, vmax=9, s=8)
        axes.set(xticks=[], yticks=[], xlabel=f"adjusted Rand index {adjusted_rand_score(truth, labels):.2f}")
    column[0].set_title(name)
    column[1].set_title(f"{ours.certified_.mean():.0%} of labels certified", fontsize=10)
figure.axes[0].set_ylabel("SpectralClustering")
figure.axes[len(DATA)].set_ylabel("EigenClustering")
save(figure, "spectral_clustering")
