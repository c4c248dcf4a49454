"""Anchors are tokens whose depth is known: [A, 4] of u, v, inverse depth and a weight."""

import torch
from torch import Tensor
from torch.nn import functional


def cosines(tokens: Tensor, others: Tensor) -> Tensor:
    return functional.normalize(tokens, dim=1) @ functional.normalize(others, dim=1).T


def influence(
    u: Tensor, v: Tensor, likeness: Tensor, anchors: Tensor, temperature: float, radius: float
) -> Tensor:
    """Each anchor's say at each place, [N, A]. Past `radius` it falls with the fourth power."""
    du, dv = u[:, None] - anchors[:, 0], v[:, None] - anchors[:, 1]
    nearness = 1 / (1 + (du * du + dv * dv) / radius**2)
    return (likeness / temperature).exp() * nearness * nearness * anchors[:, 3]


def plane_depths(x: Tensor, y: Tensor, say: Tensor, anchors: Tensor) -> Tensor:
    """At each place, the inverse depth of the plane that fits the anchors with a `say` there."""
    stiffness = 1e-3  # holds a plane with too little support parallel to the image
    u, v, d, _ = anchors.T
    pooled = say @ torch.stack([torch.ones_like(u), u, v, d, u * u, u * v, v * v, u * d, v * d], 1)
    _, mu, mv, md, uu, uv, vv, ud, vd = (pooled / pooled[:, :1].clamp(min=1e-30)).T
    uu, vv, uv = uu - mu * mu + stiffness, vv - mv * mv + stiffness, uv - mu * mv
    ud, vd = ud - mu * md, vd - mv * md
    offset = (vv * ud - uv * vd) * (x - mu) + (uu * vd - uv * ud) * (y - mv)
    return (md + offset / (uu * vv - uv * uv)).clamp(0.6 * md, 1.3 * md)
