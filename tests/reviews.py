"""Reviews, as other processes send them."""

from t3a.domain.reviews import NewReview
from t3a.engine.cameras import submit
from t3a.engine.cameras.commands import AddReviews


def reviews_of(said, **options):
    """Each is the id of a frame or a visit, with a label, with labels and their counts, or with None to withdraw."""
    return [NewReview(id, {what: None} if isinstance(what, str) else what or {}, **options) for id, what in said]


def review(folder, said, new_species=False, **options):
    return submit(folder, AddReviews(reviews_of(said, **options), new_species))
