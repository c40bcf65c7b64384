"""Learners of one orthonormal basis, or of a union of several."""
