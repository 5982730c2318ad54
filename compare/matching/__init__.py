"""Which of the rewrite's variables is which of the legacy program's. Start at structure.py."""
