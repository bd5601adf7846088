"""The one training loop, and what it needs decided before it starts."""
