"""Seeded places with exact depth and cameras, for the demo, tests and training.

Lengths are metres. Gravity is +y, the square lies at y = 0, and the building faces -z.
"""

from wildsplat_sdk.synthetic.lighting import LIGHTINGS, Lighting, random_lighting
from wildsplat_sdk.synthetic.mesh import Label
from wildsplat_sdk.synthetic.place import Place, Shot, generate_place
from wildsplat_sdk.synthetic.room import Room, generate_room
from wildsplat_sdk.synthetic.town import Town, generate_town

__all__ = [
    "LIGHTINGS",
    "Label",
    "Lighting",
    "Place",
    "Room",
    "Shot",
    "Town",
    "generate_place",
    "generate_room",
    "generate_town",
    "random_lighting",
]
