"""Find a repository's commands, for a user who gave only a goal."""
