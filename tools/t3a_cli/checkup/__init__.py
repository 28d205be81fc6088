"""What `t3a doctor` and `t3a bench` find out about a device."""
