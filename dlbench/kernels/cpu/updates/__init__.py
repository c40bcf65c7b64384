"""Dictionary updates on the CPU."""
