"""Certificates on covariances and kernel spectra, and how they are computed."""
