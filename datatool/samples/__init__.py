"""The table of samples that every label layout ends in, and its form on disk: the index."""
