"""Find the documents or words nearest to a query, by the cosine of their codes."""
