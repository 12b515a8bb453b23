"""Cluster the sample of Fashion-MNIST, without its labels, and show each cluster's clearest images."""

from pathlib import Path

import numpy as np
from figure_file import save
from matplotlib.figure import Figure

from kernelpac import EigenClustering, ImageFeatures, load_images

images = load_images(Path(__file__).parents[1] / "data" / "fashion-mnist").images
model = EigenClustering(8, random_state=0).fit(ImageFeatures().transform(images))
print(model.certificate_)

figure = Figure(figsize=(9, 5.2), layout="constrained")
figure.suptitle("Clusters of Fashion-MNIST, found without labels")
for label, axes in enumerate(figure.subplots(model.n_clusters_)):
    members = np.flatnonzero(model.labels_ == label)
    clearest = members[np.argsort(-model.leads_[members])[:16]]
    axes.imshow(np.hstack(list(images[clearest])), cmap="gray_r")
    axes.set(xticks=[], yticks=[])
    axes.set_ylabel(f"{len(members)} images", rotation=0, ha="right", va="center")
save(figure, "image_clusters")
