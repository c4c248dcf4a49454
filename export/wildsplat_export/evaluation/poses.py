"""How far found cameras are from true ones, whatever their frame and scale.

Poses are world-to-camera matrices, [N, 4, 4].
"""

import numpy as np

AUC_LIMITS = (5, 10, 30)
WORST_ANGLE = 180.0


def pair_errors(found: np.ndarray, true: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair, the degrees of error in its relative rotation, and in its baseline."""
    first, second = np.triu_indices(len(true), 1)
    ours, theirs = (poses[second] @ np.linalg.inv(poses[first]) for poses in (found, true))
    chords = np.linalg.norm(ours[:, :3, :3] - theirs[:, :3, :3], axis=(1, 2))
    rotation = np.degrees(2 * np.arcsin(np.minimum(chords / 8**0.5, 1)))
    a, b = ours[:, :3, 3], theirs[:, :3, 3]
    baseline = np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b), axis=1), (a * b).sum(1)))
    return rotation, np.where(np.linalg.norm(a, axis=1) > 1e-9, baseline, WORST_ANGLE)


def areas_under_curve(errors: np.ndarray) -> dict[str, float]:
    """The share of errors below a threshold, averaged over thresholds up to each limit."""
    return {
        f"auc{limit}": float(1 - np.minimum(errors, limit).mean() / limit) for limit in AUC_LIMITS
    }


def trajectory_error(found: np.ndarray, true: np.ndarray) -> float:
    """ATE: the RMS distance between centres, in true units, after Umeyama's similarity."""
    ours, theirs = _centred(found), _centred(true)
    left, strengths, right = np.linalg.svd(theirs.T @ ours)
    strengths[2] *= np.sign(np.linalg.det(left @ right))
    explained = strengths.sum() ** 2 / max(np.square(ours).sum(), 1e-30)
    return float(np.sqrt(max(np.square(theirs).sum() - explained, 0) / len(true)))


def scale_between(found: np.ndarray, true: np.ndarray) -> float:
    """Found units for each true one."""
    ours, theirs = (float(np.linalg.norm(_centred(poses))) for poses in (found, true))
    return ours / max(theirs, 1e-30)


def _centred(poses: np.ndarray) -> np.ndarray:
    centres = np.linalg.inv(poses)[:, :3, 3]
    return centres - centres.mean(0)
