"""The dataset and the steps of `t3a demo`."""
