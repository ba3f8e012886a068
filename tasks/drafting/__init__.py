"""Drafting as a task: an agent writes a folder, and a check decides whether it is accepted."""
