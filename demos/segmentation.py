"""Segment a photo by clustering its pixels on colour and position, and show which are certified."""

from figure_file import save
from matplotlib.figure import Figure
from skimage import color, data

import kernelpac

photo = data.camera()[::2, ::2]
result = kernelpac.segment(photo, k=3, draws=8000)
print(result.certificate)

regions = color.label2rgb(result.segments, photo, bg_label=-1)
panels = {
    "photo": color.gray2rgb(photo),
    "3 regions": regions,
    f"certified pixels: {result.certified.mean():.1%}": regions * result.certified[..., None],
}
figure = Figure(figsize=(10, 3.7), layout="constrained")
for axes, (title, picture) in zip(figure.subplots(1, 3), panels.items(), strict=True):
    axes.imshow(picture)
    axes.set(title=title, xticks=[], yticks=[])
save(figure, "segmentation")
