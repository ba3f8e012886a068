"""The screens of one run, be it live, watched from afar or replayed."""
