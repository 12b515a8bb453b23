"""Gibbs posteriors: finite, Gaussian and sparse additive."""
