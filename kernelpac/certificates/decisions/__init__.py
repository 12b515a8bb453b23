"""Certificates on abstaining, recall and sets, and how they are computed."""
