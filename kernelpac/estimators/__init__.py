"""scikit-learn classes: validate, call the mathematics, store the result."""
