"""A whole installation on loopback, for `make demo`, the tests and the benchmarks."""
