"""The rival benchmark. Each contender is a function that `job` runs in a process of its own."""
