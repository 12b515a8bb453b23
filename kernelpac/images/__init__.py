"""Decoding, descriptors and embeddings of images."""
