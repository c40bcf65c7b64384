"""Sparse coders."""
