"""Label a collection with few answers: what to learn from them, and when to audit."""
