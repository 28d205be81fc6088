"""`make gpu-check`: all that only a GPU can check. It downloads nothing, and draws its own pictures."""
