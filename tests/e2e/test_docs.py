"""The manual says what the program does."""

import os
import re
import shlex
import shutil
import subprocess

import pytest
from conftest import BUILD, ROOT, compiler, tool

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
ERRANDS = """
    watch still-wrong traces one-operator upgrades clusters your-kernels references python compile collectives libraries
"""
# A comment before a block gives the variables that stand in for hardware: <!-- NAME=VALUE ... -->
CONSOLE = re.compile(r"(?:^<!-- ([^\n]*) -->\n)?^```console\n(.*?)^```", re.DOTALL | re.MULTILINE)
STATUSES = {"PASS": 0, "FAIL": 1, "INCOMPLETE": 3, "UNAVAILABLE": 3}


def test_the_operator_table_is_the_registrys(opcheck):
    page = (ROOT / "docs/operators.md").read_text()
    table = opcheck("list", "--markdown", code=0).out
    assert page[page.index("\n## ") :] == table, "replace the tables with the output of: opcheck list --markdown"


def anchors(page):
    """As GitHub makes them."""
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", prose, re.M)}


def test_links_between_pages_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^) ]+)\)", page.read_text())]
    assert links
    broken = []
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


@pytest.mark.parametrize("name", ERRANDS.split())
def test_an_errands_page_starts_with_a_command_and_its_output(name):
    page = (ROOT / "docs" / f"{name}.md").read_text()
    start = "\n".join(page.splitlines()[:25])
    assert "```console\n$ " in start or "```\n\n```text\n" in start


def first_not_printed(shown, printed):
    """`...` stands for any text. All else must come in this order, however the lines are wrapped."""
    rest = " ".join(printed.split())
    for piece in (" ".join(piece.split()) for piece in shown.split("...")):
        if piece not in rest:
            return piece
        rest = rest[rest.index(piece) + len(piece) :]
    return None


def test_output_that_was_not_printed_is_noticed():
    assert first_not_printed("a ... c\n  d", "a b c d e") is None
    assert first_not_printed("a c", "a b c") == "a c"
    assert first_not_printed("c ... a", "a b c") == "a"


def console_blocks():
    for page in PAGES:
        for number, (variables, block) in enumerate(CONSOLE.findall(page.read_text()), 1):
            needs_pytorch = re.search(r"^\$ .*(torch:|python|pytest)", block, re.MULTILINE) is not None
            marks = [pytest.mark.slow] if needs_pytorch else []
            yield pytest.param(variables, block, needs_pytorch, id=f"{page.stem}-{number}", marks=marks)


@pytest.mark.parametrize(("variables", "block", "needs_pytorch"), list(console_blocks()))
def test_the_manual_shows_real_output(opcheck, request, variables, block, needs_pytorch):
    shutil.copytree(ROOT / "examples", opcheck.folder / "examples")
    folders = [BUILD]
    if needs_pytorch:
        folders.append(tool("triton" if "TRITON" in block else "torch-2.13.0") / "bin")
    if "PLANT_ALGORITHMS" in variables:
        request.getfixturevalue("stand_in")
    env = {name: str(value) for name, value in {**opcheck.env, **compiler()}.items()}
    env.update(variable.split("=") for variable in shlex.split(variables))
    env["PATH"] = os.pathsep.join([*map(str, folders), env["PATH"]])
    options = {"env": env, "cwd": opcheck.folder, "text": True, "timeout": 900}
    assert block.startswith("$ ")
    for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, shown = step.split("\n", 1)
        done = subprocess.run(["bash", "-c", f"exec 2>&1; {command}"], stdout=subprocess.PIPE, check=False, **options)
        assert first_not_printed(shown, done.stdout) is None, done.stdout
        verdict = re.search(rf"^({'|'.join(STATUSES)}) ", shown, re.MULTILINE)
        assert done.returncode == (STATUSES[verdict[1]] if verdict else 0), done.stdout


def test_the_json_in_the_manual_is_read(opcheck):
    def example(page):
        return re.search(r"```json\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]

    known = opcheck.write(example("upgrades.md"), "known.json")
    opcheck("run", opcheck.write(example("case-files.md")), "--device", "emu", "--known", known, code=0)


@pytest.mark.slow
def test_the_python_page_shows_real_output(opcheck):
    examples = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert len(examples) == 2
    env = {**opcheck.env, "PYTHONPATH": str(ROOT / "python"), "PATH": f"{BUILD}:{os.environ['PATH']}"}
    for code, shown in examples:
        command = [tool("torch-2.13.0") / "bin/python", "-c", f"import opcheck, torch\n{code}"]
        printed = subprocess.run(
            command, env=env, cwd=opcheck.folder, capture_output=True, text=True, check=False
        ).stderr
        assert first_not_printed(shown, printed) is None, printed


def test_every_command_in_the_manual_has_the_options_that_it_shows(opcheck):
    commands = {c for page in PAGES for c in re.findall(r"(?:^|`|\$ )opcheck ([a-z][^`#|\n]*)", page.read_text(), re.M)}
    shown = [(command.split()[0], re.findall(r"--[a-z-]+", command.split(" -- ")[0])) for command in commands]
    shown = [(name, options) for name, options in shown if options]
    assert len(shown) > 10
    for name, options in shown:
        known = re.findall(r"--[a-z-]+", opcheck(name, "--help", report=False, code=0).out)
        assert set(options) <= set(known), name


def run_block(opcheck, page, start, env):
    """Runs a block of the manual as it stands, and returns the exit status of each of its opcheck commands."""
    block = re.search(rf"```sh\n({re.escape(start)}.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]
    script = f'opcheck() {{ "{opcheck.program}" "$@" && echo 0 >>statuses || echo $? >>statuses; }}\nset -e\n{block}'
    variables = {**opcheck.env, **{name: str(value) for name, value in env.items()}}
    subprocess.run(["bash", "-c", script], env=variables, cwd=opcheck.folder, check=True)
    return [int(status) for status in (opcheck.folder / "statuses").read_text().split()]


@pytest.mark.parametrize(("scenario", "status"), [("rocm-5.2", 0), ("rocm-5.4", 1)])
def test_the_readmes_two_commands_run(opcheck, double, scenario, status):
    env = {"LD_LIBRARY_PATH": double(scenario)[3]}
    assert run_block(opcheck, "README.md", "opcheck one_hot", env) == [status, 0]


@pytest.mark.slow
def test_the_upgrade_pages_commands_run(opcheck, double):
    env = {"LD_LIBRARY_PATH": double("cuda", devices=2)[3]}
    assert run_block(opcheck, "docs/upgrades.md", "opcheck smoke", env) == [0, 0]


def test_the_commands_for_ones_own_shape_run(opcheck, double):
    env = {"LD_LIBRARY_PATH": double("cuda")[3]}
    assert run_block(opcheck, "docs/one-operator.md", "opcheck softmax --shape", env) == [0, 0]


@pytest.mark.slow
def test_the_pytorch_pages_commands_run(opcheck, double):
    (opcheck.folder / ".venv").symlink_to(tool("torch-2.13.0"))
    env = {"PYTHONPATH": ROOT / "tests/e2e/planted", "PLANT": "conv2d", "PYTHONDONTWRITEBYTECODE": 1}
    env["PLANT_CUDART"] = double("cuda")[3] / "libcudart.so.13"
    assert run_block(opcheck, "docs/pytorch.md", "opcheck conv2d", env) == [1, 0, 0]
    assert "torch.backends.cudnn.enabled = False" in (opcheck.folder / "report.json").read_text()
    assert os.listdir(opcheck.folder / "reproducers")


def test_the_contributors_commands_run(opcheck, double):
    double("rocm-5.4")  # skips the test where it cannot be assembled
    (opcheck.folder / "tests").symlink_to(ROOT / "tests")
    (opcheck.folder / "build").mkdir()
    (opcheck.folder / "build/dev").symlink_to(BUILD)
    with pytest.raises(subprocess.CalledProcessError) as failure:
        run_block(opcheck, "CONTRIBUTING.md", "tests/doubles", {"OPCHECK_BUILD": BUILD})
    assert failure.value.returncode == 1
    assert "hostcall-unavailable" in next(opcheck.folder.glob("opcheck-*.json")).read_text()


def test_includes_run_the_way_that_the_architecture_page_says():
    order = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    assert sorted(order) == sorted(folder.name for folder in (ROOT / "src").iterdir())
    wrong = []
    for file in (ROOT / "src").rglob("*.[ch][pu][ph]"):
        own = file.relative_to(ROOT / "src").parts
        for path in re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE):
            if path == "shared.hpp":  # generated
                continue
            other = path.split("/")
            allowed = {"engine", own[1], "engine" if own[1] == "engine" else "shared"}
            if order.index(other[0]) > order.index(own[0]) or (own[0] == other[0] == "ops" and other[1] not in allowed):
                wrong.append(f"{file.name} includes {path}")
    assert wrong == []
