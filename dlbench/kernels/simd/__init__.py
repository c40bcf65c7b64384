"""The language that CPU kernels are written in: explicit vectors for Numba, and their compiler."""
