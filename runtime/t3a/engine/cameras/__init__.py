"""All that changes state: each camera's adjuster, the commands that act on it, and the commits that save it."""

from t3a.engine.cameras.cameras import Cameras
from t3a.engine.cameras.committer import Live
from t3a.engine.cameras.submitting import submit

__all__ = ["Cameras", "Live", "submit"]
