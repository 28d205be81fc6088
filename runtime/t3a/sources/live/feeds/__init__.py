"""Where live frames come from. A source knows nothing of models."""
