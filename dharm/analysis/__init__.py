"""Questions put to a trained model: its scores, and what lies near a query."""
