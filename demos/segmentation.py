"""Segment a photo by clustering its pixels on colour and position."""

import numpy as np
from figure_file import save
from matplotlib.figure import Figure
from skimage import color, data, filters, transform

from kernelpac import EigenClustering

photo = transform.rescale(data.astronaut(), 0.4, channel_axis=2, anti_aliasing=True)
height, width = photo.shape[:2]
lab = color.rgb2lab(filters.gaussian(photo, 1, channel_axis=2)).reshape(-1, 3)
# Crossing the photo counts as much as a clear change of colour.
position = 30 * np.indices((height, width)).reshape(2, -1).T / width
model = EigenClustering(6, affinity="kernel", gamma=0.002, random_state=0).fit(np.hstack([lab, position]))
segments = model.labels_.reshape(height, width)

# The pixels of one photo are not independent draws, so the certificate is not shown.
panels = {
    "photo": photo,
    f"{model.n_clusters_} clusters of pixels": color.label2rgb(segments, bg_label=-1),
    "each in its mean colour": color.label2rgb(segments, photo, kind="avg", bg_label=-1),
}
figure = Figure(figsize=(10, 3.7), layout="constrained")
for axes, (title, picture) in zip(figure.subplots(1, 3), panels.items(), strict=True):
    axes.imshow(picture)
    axes.set(title=title, xticks=[], yticks=[])
save(figure, "segmentation")
