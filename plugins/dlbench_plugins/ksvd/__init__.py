"""K-SVD and its approximations, which refit one atom at a time."""
