"""The guarded adjuster beside T3A, Tent, SHOT and PL, on cameras that the model has never seen."""
