"""Benchmarks, run by `make bench`. Each figure is a ratio against a peer in the same run."""
