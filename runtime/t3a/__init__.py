"""An image classifier that adapts to each camera it meets, without labels or gradients."""
