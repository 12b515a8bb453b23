"""A kernel's eigenfunctions, and limits on its eigenvalues."""
