"""A team and its agents. Nothing here knows of other teams, the log or the broker."""
