"""Dictionaries that are Kronecker products of two small factors, or sums of such products."""
