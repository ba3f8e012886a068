"""A report for people: in the terminal, and as one HTML file."""
