"""The steps of `predict`: the model's answers, and whether the batch is like the training data."""
