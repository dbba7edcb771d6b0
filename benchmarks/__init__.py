"""Measures Moorings beside its alternatives, on the sandbox. docs/benchmarks.md has the method."""
