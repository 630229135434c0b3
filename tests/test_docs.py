"""Every example in the README and the docs runs as it is written, and every link leads somewhere."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    *(ROOT / name for name in ("README.md", "CHANGELOG.md", "experiments/README.md")),
    *sorted((ROOT / "docs").glob("*.md")),
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("jaxfourier ")]


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python") or commands(p)], ids=lambda p: p.name)
@pytest.mark.slow
def test_the_examples_run(page, command, request):
    variables = {}
    for block in blocks(page, "python"):
        if file := re.match(r"# (\w+\.py)\n", block):
            Path(file[1]).write_text(block)
        else:
            exec(compile(block, page.name, "exec"), variables)
    for arguments in commands(page):
        if arguments[1:] and arguments[1].endswith((".aig", ".csv")) and not Path(arguments[1]).exists():
            arguments[1] = next(request.getfixturevalue("data").rglob(arguments[1]))
        code, out, err = command(*arguments)
        assert code == 0 and out, err


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            assert target.is_file(), (page.name, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], (page, anchor)
