"""Compare a classifier with labels: its errors, the labels that look wrong, and a person's check."""
