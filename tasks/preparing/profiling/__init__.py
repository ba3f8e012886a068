"""Find out where a repository's benchmark spends its time."""
