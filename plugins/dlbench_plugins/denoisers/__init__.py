"""Denoisers of whole images."""
