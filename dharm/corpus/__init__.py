"""What a stored corpus holds: which rows are the same document, and which of them show."""
