"""The default learner, which updates its atoms after each small batch of signals."""
