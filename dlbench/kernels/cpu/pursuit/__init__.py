"""Sparse coding on the CPU."""
