"""What is promised, and the one place that splits rows and shares out δ."""
