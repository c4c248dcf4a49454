from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from wildsplat_sdk import _core

Result = TypeVar("Result")


def in_blocks(work: Callable[[slice], Result], count: int, block: int) -> list[Result]:
    """The results in order, from every core. Even a count of zero has one block."""
    blocks = [slice(start, start + block) for start in range(0, max(count, 1), block)]
    if len(blocks) == 1:
        return [work(blocks[0])]
    with ThreadPoolExecutor(_core.resolve_threads(0)) as pool:
        return list(pool.map(work, blocks))
