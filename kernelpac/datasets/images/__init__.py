"""Datasets of images: their folders, labels, features and copies."""
