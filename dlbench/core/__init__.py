"""The interfaces that plugins implement, the values that they exchange, and checks on both."""
