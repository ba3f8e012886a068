"""Charts, pictures and prose as Rich text, for the app and the command line alike."""
