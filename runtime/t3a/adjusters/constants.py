"""Every number in the guarded adjuster's formula. docs/adaptation.md says which data chose them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """Weights are in units of the head's margin, so they count the same beside a timid head and a bold one."""

    warm_up: float = 5  # frames: what the source is worth, in each of a camera's averages
    horizon: float = 300  # frames in the averages of the shift and the class mix
    recent: int = 30  # frames in the average of coherence, and the most that one visit keeps from voting
    unaided: float = 0.4  # what is left of all weights where there are no source statistics
    repeat: float = 0.35  # a frame teaches nothing if it is within this share of the usual step from the last that did
    least_step: float = 0.004  # the usual step is never taken to be less, so identical frames are repeats at once
    bias_weight: float = 0.3  # the share of the shift in the head's logits that is taken out of them
    template_weight: float = 2.0
    neighbour_weight: float = 0.6
    neighbour_reach: float = 0.4  # a support at this cosine casts one vote,
    neighbour_sharpness: float = 12  # and e times more for each 1/12 nearer
    vote_sharpness: float = 1.5  # logits to a margin, in a support's vote
    mix_weight: float = 0.16
    belief_sharpness: float = 3  # logits to a margin, in the beliefs that the class mix and the visit add up
    visit_weight: float = 1.4
    visit_limit: float = 2.0  # the most that a visit can count against a class
    visit_seconds: float = 120  # a pause of this length divides the weight of earlier frames by e
    visit_decay: float = 0.75  # what is left of that weight after each frame
    visit_softening: float = 1.0  # frames of a visit are not independent evidence, so they add little confidence
    coherence: float = 0.05  # visits count once consecutive frames are this much more alike than others; fully at twice
    correction_weight: float = 3.0
    correction_sharpness: float = 2.0  # how fast that falls, for each of the camera's usual steps between frames
    overrule_odds: float = 9.0  # by which a correction decides its own frame
    overrule_sharpness: float = 8.0
