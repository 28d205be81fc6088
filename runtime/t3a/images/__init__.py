"""From a file, encoded bytes, a Pillow image or an array to the pixels that a featurizer takes."""

from t3a.images.crop import Crop
from t3a.images.decode import IMAGE_SUFFIXES, open_rgb
from t3a.images.fit import Fit
from t3a.images.picture import Frame, Picture, prepare, resize_reference

__all__ = ["IMAGE_SUFFIXES", "Crop", "Fit", "Frame", "Picture", "open_rgb", "prepare", "resize_reference"]
