"""The model folder: a manifest, an ONNX featurizer at each precision, and the head's arrays."""

from t3a.model.folder import Model
from t3a.model.manifest import PRECISIONS, ROLES, Manifest, Preprocessing, Variant

__all__ = ["PRECISIONS", "ROLES", "Manifest", "Model", "Preprocessing", "Variant"]
