import ast
import re
from pathlib import Path

import jaxfourier as jf

ROOT = Path(__file__).parents[1]
LAYERS = "core kernels fourier oracles stats search proofs learners trees regression io sweeps plot cli".split()


def test_imports_run_one_way():
    edges = {
        (layer, node.module.split(".")[1])
        for layer in LAYERS
        for path in (ROOT / "jaxfourier").glob(f"{layer}/**/*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("jaxfourier.")
    }
    assert edges and not [edge for edge in edges if LAYERS.index(edge[1]) > LAYERS.index(edge[0])]


def test_the_docs_name_every_export_and_only_tests_that_exist():
    docs = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "docs").glob("*.md"))
    assert not [name for name in jf.__all__ if not re.search(rf"`(jf\.)?{name}\b", docs)]
    tests = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    cited = re.findall(r"^\|.* \| `(\w+)`.*\|$", (ROOT / "docs/mathematics.md").read_text(encoding="utf-8"), re.M)
    assert cited and not [name for name in cited if not re.search(rf"def test_\w*{name}", tests)]
