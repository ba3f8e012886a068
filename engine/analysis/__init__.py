"""From teams' scores to the team size that is best for a budget."""
