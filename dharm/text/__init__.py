"""From strings to counted terms: the tokeniser, documents and lexicons."""
