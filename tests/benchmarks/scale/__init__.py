"""How time, memory and traffic grow with the vocabulary, the corpus and the workers."""
