"""The ψ-energy, robust moments, and matrix limits on a covariance."""
