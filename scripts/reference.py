"""Fills in the parts of the reference that come from the commands' help and from the bundled files.

MkDocs calls `on_page_markdown`, and mkdocstrings uses `FencedExamples`, as mkdocs.yml says.
"""

import json
import re
from itertools import takewhile

import griffe
from typer.testing import CliRunner

from structgen.cli.app import COMMANDS, create_app
from structgen.constraints import bundled


class FencedExamples(griffe.Extension):
    """A docstring ends with its example, whose `>>>` Markdown would read as a quotation."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = re.sub(r"(?ms)^>>> .*", r"```pycon\n\g<0>\n```", obj.docstring.value)


def commands():
    app = create_app()
    for words in [[], *([name] for name in COMMANDS)]:
        shown = CliRunner().invoke(app, [*words, "--help"], prog_name="structgen", catch_exceptions=False)
        yield f"## {' '.join(['structgen', *words])}\n\n```text\n{shown.output}```\n"


def bundled_files():
    yield from ["| Name | What it is |", "|---|---|"]
    for name in bundled.names():
        kind, text = bundled.load(name)
        if kind == "gbnf":
            about = " ".join(line[2:] for line in takewhile(lambda line: line.startswith("#"), text.splitlines()))
        else:
            schema = json.loads(text)
            about = f"{schema['description']} Its fields are {', '.join(f'`{key}`' for key in schema['properties'])}."
        yield f"| `{name}` | {about} |"


def on_page_markdown(markdown, **_):
    for marker, lines in {"<!-- commands -->": commands, "<!-- table: bundled -->": bundled_files}.items():
        if marker in markdown:
            markdown = markdown.replace(marker, "\n".join(lines()))
    return markdown
