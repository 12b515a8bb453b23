"""Image folders, arrays, tables and model files."""
