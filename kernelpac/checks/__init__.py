"""Evidence against independence. A check takes a `Sample`, changes nothing, and returns `Evidence` or None."""
