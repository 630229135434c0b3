import ast
import re
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

import pytest

import jaxfourier as jf

ROOT = Path(__file__).parents[1]
LAYERS = "core kernels fourier oracles proofs paper search learners trees tables regression io sweeps plot cli".split()
AUDITED = {"proofs", "paper"}


def imported(source, package):
    """The full name of everything that a module in `package` imports, in any form."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            yield from (first.value for first in node.args[:1] if isinstance(first, ast.Constant))


def forbidden(source, package):
    """What it imports from a later folder, or from the top, which is all of them; and any heuristic in a proof."""
    layer = package.split(".")[1]
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    for name in imported(source, package):
        top, folder, *_ = *name.split("."), ""
        is_heuristic = layer in AUDITED and re.search("tuning|policy", name, re.I)
        if top == "jaxfourier" and (folder not in allowed or is_heuristic):
            yield name


def modules(layers):
    for layer in layers:
        for path in (ROOT / "jaxfourier" / layer).rglob("*.py"):
            yield path.name, path.read_text(encoding="utf-8"), ".".join(path.parent.relative_to(ROOT).parts)


def test_imports_run_one_way_and_no_proof_imports_a_heuristic():
    assert {path.parent.name for path in (ROOT / "jaxfourier").glob("*/__init__.py")} == set(LAYERS)
    assert not [(file, name) for file, *module in modules(LAYERS) for name in forbidden(*module)]


@pytest.mark.parametrize(
    "line",
    [
        "from jaxfourier.search.growth import grow",
        "from jaxfourier import km",
        "from jaxfourier import search",
        "import jaxfourier",
        "import jaxfourier.learners.plans as plans",
        "from ..search import growth",
        "from jaxfourier.core import tuning",
        "def f():\n    from jaxfourier.core.tuning import TUNING",
        "importlib.import_module('jaxfourier.trees')",
    ],
)
def test_every_form_of_import_is_seen(line):
    assert list(forbidden(line, "jaxfourier.proofs"))


def test_only_the_proofs_and_the_papers_divide_a_delta():
    divisions = [
        (file, ast.unparse(node))
        for file, source, _ in modules(set(LAYERS) - AUDITED)
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div) and ast.unparse(node.left).endswith("delta")
    ]
    assert not divisions


def test_the_docs_name_every_export_and_only_tests_that_exist():
    docs = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "docs").glob("*.md"))
    assert not [name for name in jf.__all__ if not re.search(rf"`(jf\.)?{name}\b", docs)]
    tests = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    pages = "".join((ROOT / f"docs/{page}.md").read_text(encoding="utf-8") for page in ("mathematics", "theorem"))
    last_cells = " ".join(re.findall(r"^\|.* \| (`[\w`, ]+`) \|$", pages, re.M))
    cited = re.findall(r"\w+", last_cells)
    assert cited and not [name for name in cited if not re.search(rf"def test_\w*{name}", tests)]


def test_the_theorems_page_names_only_functions_that_exist():
    cited = re.findall(r"\| `(\w+\.\w+)\.(\w+)` \|", (ROOT / "docs/theorem.md").read_text(encoding="utf-8"))
    assert cited and not [name for module, name in cited if not hasattr(import_module(f"jaxfourier.{module}"), name)]
