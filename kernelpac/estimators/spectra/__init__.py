"""Spectra of kernels and covariances."""
