"""Find the four columns of fifty that matter, and draw their effects beside the true ones."""

import numpy as np
from figure_file import save
from matplotlib.figure import Figure

from kernelpac import EffectDisplay, SparseAdditiveRegressor

TRUE = [lambda x: -np.sin(2 * x), lambda x: x**3, lambda x: x, lambda x: np.exp(-x)]
rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, (400, 50))
y = sum(curve(X[:, j]) for j, curve in enumerate(TRUE)) + 0.3 * rng.standard_normal(len(X))
model = SparseAdditiveRegressor(random_state=0).fit(X, y)
print(model.certificate_)
print("Selected:", *model.selected_columns_)

training = np.delete(X, model.counted_rows_, axis=0)
figure = Figure(figsize=(10, 3.2), layout="constrained")
for j, axes in enumerate(figure.subplots(1, len(TRUE), sharey=True)):
    EffectDisplay.from_estimator(model, j, ax=axes)
    effect = model.effect(j)
    # Effects average to zero over the training rows.
    axes.plot(effect.values, TRUE[j](effect.values) - TRUE[j](training[:, j]).mean(), "k--", label="true")
    axes.set_xlabel(f"{effect.name}, used with probability {model.inclusion_probabilities_[j]:.2f}")
    axes.label_outer()
figure.axes[1].legend(frameon=False, loc="upper left")
figure.suptitle(f"{len(model.selected_columns_)} of {X.shape[1]} columns are selected")
save(figure, "additive_effects")
