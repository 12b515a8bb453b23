"""The format versions that a release has written. Each has golden files; a later one may still change."""

RELEASED_FORMATS = (1, 2, 3, 4)
