"""Scoring any model by the paper's protocol. `protocol.evaluate` is the way in."""
