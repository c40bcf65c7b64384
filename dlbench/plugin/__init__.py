"""Finding plugins, loading them, checking them, and knowing which code a result came from."""
