"""From a dataset to what an estimator takes: a plan of its draws, and the steps of a saved model."""
