"""The neighbour embedding, the number of clusters and the partition."""
