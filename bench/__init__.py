"""Benchmarks that run Tiffin beside its peers. docs/performance.md gives the method."""
