"""Partition 2-D shapes, by the literal eigenvector rule and by the default method."""

from figure_file import save
from matplotlib.figure import Figure
from sklearn.datasets import make_blobs, make_circles, make_moons

from kernelpac import ClusterDisplay, EigenClustering

N = 3000
blobs = make_blobs([1400, 1000, 600], centers=[(0, 0), (6, 0), (3, 5)], cluster_std=0.7, random_state=0)[0]
# The literal rule takes the bandwidth given here, and cuts curved shapes. The default method follows them.
SHAPES = {
    "blobs": (blobs, 3, 0.3),
    "moons": (make_moons(N, noise=0.06, random_state=0)[0], 2, 15),
    "rings": (make_circles(N, noise=0.05, factor=0.45, random_state=0)[0], 2, 15),
}

figure = Figure(figsize=(10, 6.5), layout="constrained")
for column, (shape, (X, k, gamma)) in zip(figure.subplots(2, 3).T, SHAPES.items(), strict=True):
    methods = {f"literal rule, γ = {gamma}": {"gamma": gamma, "rotate": False}, "default": {}}
    for axes, (method, settings) in zip(column, methods.items(), strict=True):
        model = EigenClustering(k, n_basis=200, random_state=0, **settings).fit(X)
        ClusterDisplay.from_estimator(model, X, ax=axes)
        axes.set(xlabel="", ylabel="", xticks=[], yticks=[])
        axes.set_title(f"{shape}, {method}\n{model.certified_.mean():.0%} certified")
        print(f"{shape}, {method}: {model.certificate_}")
save(figure, "shapes")
