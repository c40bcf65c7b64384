"""Learners that join a dictionary of clean signals to one of noisy signals."""
