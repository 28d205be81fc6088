"""Runs a model's ONNX featurizer with onnxruntime, which is imported on first use."""

from t3a.model.featurizer.featurizer import DEVICES, Featurizer

__all__ = ["DEVICES", "Featurizer"]
