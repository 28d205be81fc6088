"""Where frames come from. Each source only reads frames, and hands them over."""
