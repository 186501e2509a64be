"""The tree stays easy to find one's way in."""

import ast
import graphlib
import tomllib
from collections import Counter, defaultdict

import grimp

from tests.support.prepare import ROOT

FOLDER_LIMIT_MODULES = 20

_WHEEL = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
PACKAGES = [ROOT / path for path in _WHEEL["packages"]]


def files_in(folders, *patterns):
    paths = (path.relative_to(ROOT) for folder in folders for pattern in patterns for path in folder.rglob(pattern))
    return [path for path in paths if not {"vendor", "node_modules"}.intersection(path.parts)]


def circle_in(imports):
    """`imports` holds pairs of an importer and what it imports."""
    graph = defaultdict(set)
    for importer, imported in imports:
        graph[importer].add(imported)
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return " imports ".join(reversed(error.args[1]))
    return None


def as_siblings(importer, imported):
    """The two children of their nearest common package that hold them, unless one holds the other."""
    ours, theirs = importer.split("."), imported.split(".")
    for depth in range(1, min(len(ours), len(theirs)) + 1):
        if ours[:depth] != theirs[:depth]:
            return ".".join(ours[:depth]), ".".join(theirs[:depth])
    return None


def source_imports():
    graph = grimp.build_graph(*(package.name for package in PACKAGES), cache_dir=None)
    return [(each, other) for each in graph.modules for other in graph.find_modules_directly_imported_by(each)]


def test_no_folder_is_crowded():
    counts = Counter(str(path.parent) for path in files_in([*PACKAGES, ROOT / "bench", ROOT / "tests"], "*.py", "*.js"))
    assert {folder: count for folder, count in counts.items() if count > FOLDER_LIMIT_MODULES} == {}


def test_every_package_says_what_it_is_for():
    inits = {path.with_name("__init__.py") for path in files_in(PACKAGES, "*.py")}
    documented = {
        path for path in inits if (ROOT / path).exists() and ast.get_docstring(ast.parse((ROOT / path).read_bytes()))
    }
    assert sorted(map(str, inits - documented)) == []


def test_no_modules_import_each_other_in_a_circle():
    assert circle_in(source_imports()) is None


def test_no_packages_import_each_other_in_a_circle():
    assert circle_in(pair for each in source_imports() if (pair := as_siblings(*each))) is None


def test_a_circle_would_be_noticed():
    imports = [("app.a.one", "app.b.one"), ("app.b.two", "app.a.two")]
    assert circle_in(imports) is None
    assert circle_in(as_siblings(*each) for each in imports) == "app.a imports app.b imports app.a"
