"""This process's place among those that `torchrun` started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.distributed as distributed

from wildsplat_sdk.errors import WildSplatError


@dataclass(frozen=True)
class Process:
    device: torch.device
    rank: int = 0
    count: int = 1


def is_first() -> bool:
    return os.environ.get("RANK", "0") == "0"


@contextmanager
def joined(device_type: str) -> Iterator[Process]:
    device = torch.device(device_type)
    if device_type == "cuda":
        index = int(os.environ.get("LOCAL_RANK", 0))
        if index >= torch.cuda.device_count():
            raise WildSplatError(f'PyTorch finds no CUDA device {index}. Set device = "cpu".')
        device = torch.device("cuda", index)
        torch.cuda.set_device(device)
    if "RANK" not in os.environ:
        yield Process(device)
        return
    distributed.init_process_group("nccl" if device_type == "cuda" else "gloo")
    try:
        yield Process(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
