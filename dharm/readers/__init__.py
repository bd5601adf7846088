"""Other programs' files, read as documents."""
