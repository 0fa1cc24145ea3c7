"""For mkdocs. The pages link to the repository's files, which the site must then hold or include."""

import ast
import posixpath
import re
import textwrap
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
LINK = re.compile(r"\]\((?!http|#)([^)# ]+)")
INCLUSION = re.compile(r'^\[(.+)\]\((\S+) "include"\)$', re.MULTILINE)


def on_files(files, config):
    waiting = [f"docs/{file.src_uri}" for file in files.documentation_pages()]
    added = set()
    while waiting:
        page = waiting.pop()
        for target in {"README.md", *targets_in(page)} - added:
            if not target.startswith("docs/"):
                added.add(target)
                files.append(File.generated(config, place_of(target), content=page_for(target)))
                waiting += [target] if target.endswith(".md") else []
    return files


def on_page_markdown(markdown, page, **_):
    own = page.file.src_uri
    source = (
        "README.md"
        if own == "index.md"
        else own.removeprefix("repository/")
        if own.startswith("repository/")
        else f"docs/{own}"
    )

    def included(match):
        path = ROOT / resolved(source, match[2])
        if path.suffix != ".py":
            return f"```text\n{path.read_text('utf-8')}```"
        return f"From [{path.name}]({match[2]}):\n\n```py\n{definition(path, match[1])}\n```"

    def relinked(match):
        return "](" + posixpath.relpath(place_of(resolved(source, match[1])), posixpath.dirname(own) or ".")

    parts = re.split(r"(^```.*?^```)", INCLUSION.sub(included, markdown), flags=re.MULTILINE | re.DOTALL)
    return "".join(part if part.startswith("```") else LINK.sub(relinked, part) for part in parts)


def targets_in(page):
    prose = re.sub(r"^```.*?^```", "", (ROOT / page).read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)
    return [resolved(page, link) for link in LINK.findall(prose)]


def resolved(page, link):
    return posixpath.normpath(posixpath.join(posixpath.dirname(page), link))


def place_of(path):
    """On the site, for a file of the repository."""
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    return "index.md" if path == "README.md" else f"repository/{path.removesuffix('.md')}.md"


def page_for(target):
    path = ROOT / target
    if path.suffix == ".md":
        return path.read_text("utf-8")
    shown = sorted(path.iterdir()) if path.is_dir() else [path]
    return "\n".join(
        f"# {each.name}\n\n```{each.suffix[1:]}\n{each.read_text('utf-8')}```\n" for each in shown
    )


def definition(path, dotted_name):
    """The source of a function or a method, without its decorators."""
    text = path.read_text("utf-8")
    node = ast.parse(text)
    for name in dotted_name.split("."):
        [node] = [each for each in node.body if getattr(each, "name", None) == name]
    return textwrap.dedent(ast.get_source_segment(text, node, padded=True))
