"""The files of a run's folder: their formats, reading them, and writing them safely."""
