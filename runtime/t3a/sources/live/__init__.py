"""Live cameras on an unattended device: what `t3a watch` runs."""
