"""Who is best: the verdicts on answers, the scoreboard that ranks them, and the finals."""
