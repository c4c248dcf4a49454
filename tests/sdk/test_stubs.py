"""_core.pyi against the compiled module. `scripts/write_stubs` mends a difference."""

import ast
import re
from pathlib import Path

import wildsplat_sdk
from wildsplat_sdk import _core


def declared(body, prefix=""):
    """Each name, with the parameters of each of its overloads."""
    found = {}
    for node in body:
        if isinstance(node, ast.AnnAssign):
            found[prefix + node.target.id] = []
        elif isinstance(node, ast.ClassDef):
            found |= {node.name: []} | declared(node.body, f"{node.name}.")
        elif isinstance(node, ast.FunctionDef):
            overloads = found.setdefault(prefix + node.name, [])
            if not {ast.unparse(d) for d in node.decorator_list} - {
                "typing.overload",
                "staticmethod",
            }:
                parameters = node.args.posonlyargs + node.args.args + node.args.kwonlyargs
                overloads.append([parameter.arg for parameter in parameters])
    return found


def compiled(owner, prefix=""):
    """The same, from the signatures that pybind11 puts in docstrings."""
    found = {}
    for name, value in vars(owner).items():
        lines = (value.__doc__ or "") if callable(value) and not isinstance(value, type) else ""
        signatures = re.findall(rf"^(?:\d+\. )?{name}\((?!\*args)(.*)\) ->", lines, re.MULTILINE)
        found[prefix + name] = [re.findall(r"(\w+): ", signature) for signature in signatures]
        if isinstance(value, type):
            found |= compiled(value, f"{name}.")
    return found


def public(names):
    return {k: v for k, v in names.items() if not re.search(r"(^|\.)_(?!_init__|_getitem__)", k)}


def test_the_stubs_have_the_modules_names_and_parameters():
    stubs = ast.parse(Path(wildsplat_sdk.__file__).with_name("_core.pyi").read_text())
    # A class that Python cannot make still has an __init__, with no signature.
    real = {k: v for k, v in public(compiled(_core)).items() if v or not k.endswith("__init__")}
    assert real["Engine.run"] == [["self", "inputs"]]
    assert public(declared(stubs.body)) == real
