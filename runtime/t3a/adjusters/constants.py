"""Every number in the guarded adjuster's formula. docs/adaptation.md says which data chose them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """Scores are in units of the head's margin, so they count the same beside a timid head and a bold one."""

    few: int = 10  # frames: what the source is worth in each of a camera's averages, and how long a visit remembers
    recent: int = 30  # frames in the short averages, and the supports that the source is worth in a template
    horizon: int = 300  # frames in the long ones
    weight: float = 5.0  # the most that one term can count: the templates, the visit or the corrections
    prior: float = 0.5  # beside a frame that is learned: its class's share in its label, and the source in its template
    unlike: float = 0.25  # a frame is unlike the last if their cosine is this much below the camera's usual
    repeat: float = 0.25  # within this share of the camera's usual step, two frames are the same picture
    moved: float = 0.25  # a recent shift this far from the lasting one replaces it: squared, over a frame's own square
    # What a camera must show before a term acts. It acts in full at twice as much.
    shift: float = 0.03  # for templates: the shift's square, over a frame's own,
    variety: float = 1.75  # how many times more its frames vary towards some class than in a chance direction,
    others: float = 0.25  # and the share of them that are not of its commonest class
    coherence: float = 0.08  # for visits: the mean cosine of a frame to the one before it
