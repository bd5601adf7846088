"""Topics' shares over time or by another field, and which of them change by more than chance."""
