"""The stubs, the docstrings and docs/python.md agree with the module."""

import ast
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import meltwatch
import pytest

STUB = ast.parse(Path(meltwatch.__file__).with_name("_native.pyi").read_text())
STUB_CLASSES = {node.name: node for node in STUB.body if isinstance(node, ast.ClassDef)}


def list_typed_dict_keys(name: str) -> set[str]:
    node = STUB_CLASSES[name]
    inherited = [list_typed_dict_keys(base) for base in map(ast.unparse, node.bases) if base in STUB_CLASSES]
    return {ast.unparse(field.target) for field in node.body if isinstance(field, ast.AnnAssign)}.union(*inherited)


def list_stub_keywords(function: ast.FunctionDef) -> set[str]:
    keywords = {argument.arg for argument in function.args.kwonlyargs}
    if function.args.kwarg and isinstance(function.args.kwarg.annotation, ast.Subscript):
        keywords |= list_typed_dict_keys(ast.unparse(function.args.kwarg.annotation.slice))
    return keywords


def list_callables() -> Iterator[tuple[str, Any, ast.FunctionDef]]:
    for node in STUB.body:
        if isinstance(node, ast.FunctionDef):
            yield node.name, getattr(meltwatch, node.name), node
        elif isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
            owner = getattr(meltwatch, node.name)
            for method in node.body:
                if isinstance(method, ast.FunctionDef) and method.name == "__new__":
                    yield node.name, owner, method
                elif isinstance(method, ast.FunctionDef) and not method.name.startswith("_"):
                    yield f"{node.name}.{method.name}", getattr(owner, method.name), method


def list_accepted_keywords(name: str, function: Any, **options: Any) -> set[str]:
    """Reads them from the error for an unknown keyword, which precedes any use of the other arguments."""
    parameters = inspect.signature(function).parameters.values()
    arguments: list[Any] = ["unused" for parameter in parameters if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD]
    if name == "Geometry.rasterise_layer":
        geometry = meltwatch.Geometry.from_prisms({"part": ([[(0, 0), (1, 0), (0, 1)]], (0, 1))})
        arguments = [geometry, 0, meltwatch.Calibration.from_pixel_size(1), (1, 1)]
    with pytest.raises(TypeError, match="expected one of") as error:
        function(*arguments, unknown=0, **options)
    named = {parameter.name for parameter in parameters if parameter.kind == parameter.KEYWORD_ONLY}
    return named.union(str(error.value).split("expected one of: ")[1].split(", "))


def test_stubs_list_the_accepted_keywords() -> None:
    # stubtest cannot see into **options.
    checked_count = 0
    for name, function, stub in list_callables():
        if callable(function) and "options" in inspect.signature(function).parameters:
            accepted = list_accepted_keywords(name, function)
            if "segmenter" in name.lower():
                accepted |= list_accepted_keywords(name, function, method="unet")
            assert list_stub_keywords(stub) == accepted, name
            checked_count += 1
    assert checked_count > 30


def test_docstrings_name_every_option() -> None:
    for name, function, stub in list_callables():
        assert function.__doc__, name
        if name.startswith("run_"):
            continue
        references = re.findall(r"`(\w+)\.?(\w*)`", function.__doc__)
        owners = [(getattr(meltwatch, owner), method) for owner, method in references if hasattr(meltwatch, owner)]
        text = " ".join([function.__doc__, *(str(getattr(owner, method, owner).__doc__) for owner, method in owners)])
        if callable(function):
            named = set(inspect.signature(function).parameters)
            assert list_stub_keywords(stub) - named <= set(re.findall(r"\w+", text)), name


def test_documented_examples_run(repository: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    blocks = re.findall(r"```python\n(.*?)```", (repository / "docs/python.md").read_text(), re.DOTALL)
    monkeypatch.chdir(tmp_path)
    namespace: dict[str, Any] = {}
    for block in blocks:
        exec(block, namespace)  # noqa: S102
    assert len(namespace["events"]) == 3
