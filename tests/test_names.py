import ast
from collections import Counter
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "structgen"


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py"))
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == ["LogitsProcessor"]  # One for each engine.
