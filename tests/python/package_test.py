import ast
import inspect
import re
from pathlib import Path

import mltrade
import nbclient
import nbformat
from markets import walk
from nanobind.stubgen import StubGen

ROOT = Path(__file__).resolve().parents[2]


def signatures(stub):
    functions = [node for node in ast.walk(ast.parse(stub)) if isinstance(node, ast.FunctionDef)]
    return sorted((own.name, [argument.arg for argument in own.args.args]) for own in functions)


def test_the_stub_has_the_functions_of_the_native_module():
    generator = StubGen(mltrade._core)
    generator.put(mltrade._core)
    stub = (ROOT / "python/mltrade/_core.pyi").read_text()
    assert signatures(stub) == signatures(generator.get())


def test_all_that_is_public_has_a_docstring():
    for name in mltrade.__all__:
        own = getattr(mltrade, name)
        methods = [method for key, method in vars(own).items() if not key.startswith("_")]
        for part in [own, *filter(inspect.isfunction, methods)]:
            assert part.__doc__, part


def test_the_notebook_goes_from_a_frame_to_a_verdict():
    notebook = nbformat.read(ROOT / "docs/first-verdict.ipynb", 4)
    nbclient.NotebookClient(notebook, kernel_name="python3", timeout=600).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    pages = [own["data"]["text/html"] for own in outputs if "text/html" in own.get("data", {})]
    assert any("<iframe" in page and "Evidence of an edge" in page for page in pages)
    assert any("100%" in own.get("text", "") for own in outputs)


def test_the_manuals_python_runs(monkeypatch):
    """Trainings are cut short."""
    for name in ("train", "walk_forward", "tune"):
        call = getattr(mltrade, name)
        short = {"steps": 4096, **({"trials": 2} if name == "tune" else {})}
        monkeypatch.setattr(
            mltrade, name, lambda *a, call=call, short=short, **own: call(*a, **{**own, **short})
        )
    walk(memory=0.2).to_csv("bars.csv")
    blocks = [
        block
        for page in ("README.md", "docs/python.md", "docs/gymnasium.md")
        for block in re.findall(
            r"(?<!-->\n)^```python\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE
        )
    ]
    names = {}
    for block in blocks:
        exec(block.replace("100_000", "2048"), names)  # noqa: S102 - the manual's own code
    assert len(blocks) > 5
    assert isinstance(names["run"], mltrade.Run)
