"""Weights move an SVM's boundary. After scikit-learn's "SVM: Weighted samples", with MarginSVC for SVC."""

import numpy as np
from figure_file import save
from matplotlib.figure import Figure
from sklearn.inspection import DecisionBoundaryDisplay

from kernelpac import MarginSVC
from kernelpac.certificates.base import rounded_up

rng = np.random.default_rng(0)
y = rng.integers(2, size=600)
X = rng.normal(size=(600, 2)) + 1.6 * y[:, None]
# Each weight depends on its own row alone: the second class matters most in the upper left.
favoured = np.where((y == 1) & (X[:, 1] > X[:, 0]), 15.0, 1.0)

figure = Figure(figsize=(10, 4.6), layout="constrained")
panels = {"Equal weights": np.ones(len(y)), "Large points weigh 15 times as much": favoured}
for axes, (name, weights) in zip(figure.subplots(1, 2), panels.items(), strict=True):
    # With scikit-learn: SVC(kernel="rbf", gamma="scale", C=1, random_state=0)
    model = MarginSVC(kernel="rbf", gamma="scale", C=1, random_state=0)
    model.fit(X, y, sample_weight=weights)
    DecisionBoundaryDisplay.from_estimator(
        model, X, response_method="predict", cmap="coolwarm", alpha=0.2, ax=axes
    )
    axes.scatter(*X.T, c=y, s=8 * np.sqrt(weights), cmap="coolwarm", linewidths=0)
    print(model.certificate_)
    bound = rounded_up(100 * model.certificate_.bound)
    axes.set(title=f"{name}\nunweighted error at most {bound}%", xticks=[], yticks=[])
save(figure, "weighted_svm")
