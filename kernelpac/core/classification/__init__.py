"""The margin SVM, its tuning and its PAC-Bayes bounds."""
