"""What is computed from a trained model: codes, predictions, scores, searches and topics."""
