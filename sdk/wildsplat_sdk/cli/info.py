import json
from argparse import Namespace
from dataclasses import asdict

from wildsplat_sdk.abilities import abilities
from wildsplat_sdk.cli.console import show
from wildsplat_sdk.machine import describe_machine
from wildsplat_sdk.models.cache import cache_root
from wildsplat_sdk.progress import Progress


def run(options: Namespace, progress: Progress) -> None:
    machine, groups = describe_machine(), abilities()
    if options.json:
        listed = {name: [asdict(ability) for ability in group] for name, group in groups.items()}
        show(
            json.dumps({"machine": asdict(machine), "cache": str(cache_root())} | listed, indent=1)
        )
        return
    show(", ".join(f"{name} {version}" for name, version in machine.versions.items()))
    show(f"{machine.summary}\nCache: {cache_root()}")
    width = max(len(ability.name) for group in groups.values() for ability in group)
    for name, group in groups.items():
        show(f"\n{name.capitalize()}")
        for ability in group:
            verdict = "yes" if ability.available else "no"
            show(f"  {ability.name:<{width}}  {verdict:<3}  {ability.detail}".rstrip())
