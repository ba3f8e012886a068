"""What a run keeps: its events, their fold, the log and the folder."""
