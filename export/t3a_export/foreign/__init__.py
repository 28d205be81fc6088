"""Models that were trained elsewhere: ONNX files, timm models, and checkpoints of DomainBed and of its T3A fork."""
