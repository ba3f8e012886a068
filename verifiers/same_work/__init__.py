"""A patch must do the baseline's work: the baseline's record, and the checks against it."""
