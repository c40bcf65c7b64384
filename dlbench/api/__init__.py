"""The checked functions that users call on their own arrays: encode, learn and denoise."""
