"""The colours of clusters and classes, written out because matplotlib is slow to import."""

# matplotlib's "tab20": ten strong colours, and their pale twins.
_STRONG = "#1f77b4 #ff7f0e #2ca02c #d62728 #9467bd #8c564b #e377c2 #7f7f7f #bcbd22 #17becf"
_PALE = "#aec7e8 #ffbb78 #98df8a #ff9896 #c5b0d5 #c49c94 #f7b6d2 #c7c7c7 #dbdb8d #9edae5"
_COLOURS = (*_STRONG.split(), *_PALE.split())


def cluster_colour(label: int) -> str:
    """The colour of a cluster: ten strong ones, then their pale twins."""
    return _COLOURS[label % len(_COLOURS)]
