"""Divide a repository into its subject, its measure and its unseen part."""
