"""The mathematics: arrays and a random generator in, one fixed type out; no files, no printing."""
