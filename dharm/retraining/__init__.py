"""Take a model on to new documents, and judge the result."""
