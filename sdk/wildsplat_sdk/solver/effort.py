"""How hard the solver tries."""

from dataclasses import dataclass

FEW_PHOTOS = 5  # have so few pairs to lean on that every match counts


@dataclass(frozen=True)
class Effort:
    detection_side: int  # SIFT sees the photo at this size
    features: int  # a photo
    first_features: int  # the strongest, by which every pair is matched first
    tracks: int  # a view, in the adjustments that place cameras roughly
    corners: int  # shared among the views, in the patch tracks that sharpen them
    # With fewer sightings that two other views confirm, a photo gets `THOROUGH`'s features.
    confirmed: int
    # With a smaller share of its matches explained, other places are tried for a view.
    explained: float


FAST = Effort(400, 1400, 1400, tracks=120, corners=1400, confirmed=15, explained=0.55)
USUAL = Effort(512, 2400, 1500, tracks=200, corners=3600, confirmed=40, explained=0.68)
THOROUGH = Effort(800, 4000, 1800, tracks=400, corners=5600, confirmed=0, explained=0.7)


def effort_for(photos: int, fast: bool) -> Effort:
    if fast:
        return FAST
    return THOROUGH if photos <= FEW_PHOTOS else USUAL
