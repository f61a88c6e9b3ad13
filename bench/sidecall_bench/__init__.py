"""Benchmarks of sidecall beside its peers. Everything runs on loopback, and every answer is checked."""
