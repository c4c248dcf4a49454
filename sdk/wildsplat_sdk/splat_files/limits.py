import wildsplat_sdk._core as _core
from wildsplat_sdk.errors import WildSplatError


def check_count(count: int) -> None:
    if count > _core.MAX_GAUSSIANS_IN_FILE:
        raise WildSplatError(
            f"it has {count} Gaussians, and the limit is {_core.MAX_GAUSSIANS_IN_FILE}. "
            "Split or decimate the scene."
        )
