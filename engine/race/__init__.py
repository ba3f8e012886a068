"""A whole run: starting it, resuming it, steering it, and seeing it through faults."""
