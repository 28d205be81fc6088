"""From a file, encoded bytes, a Pillow image or an array to the pixels that a featurizer takes."""

from t3a.media.crop import Crop
from t3a.media.decode import IMAGE_SUFFIXES, open_rgb
from t3a.media.fit import Fit
from t3a.media.picture import Frame, Picture, View, prepare, resize_reference

__all__ = ["IMAGE_SUFFIXES", "Crop", "Fit", "Frame", "Picture", "View", "open_rgb", "prepare", "resize_reference"]
