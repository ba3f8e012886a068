"""Split patches into changes, and find the best union of them by measuring."""
