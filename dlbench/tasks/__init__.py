"""Running and scoring one case, and the built-in tasks."""
