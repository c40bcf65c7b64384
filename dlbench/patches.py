"""Patches of images, for plugin authors: drawing them, and restoring an image from their codes."""

from .data.restoring import GAIN, external_set, grid, restore, sample, tolerance_for, training_set

__all__ = ["GAIN", "external_set", "grid", "restore", "sample", "tolerance_for", "training_set"]
