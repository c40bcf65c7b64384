"""How users write values. The command line checks these before it imports anything heavy."""

PATCH = r"^[1-9][0-9]{0,3}(x[1-9][0-9]{0,3}){0,2}$"
"""The sides of a patch: 64, 8x8 or 4x4x4."""
