"""The fakes, real servers and drivers that the tests and benchmarks share."""
