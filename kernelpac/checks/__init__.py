"""Evidence against independence. A check takes a `Sample`, and returns `Evidence` or None."""
