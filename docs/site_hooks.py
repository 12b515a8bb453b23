"""What MkDocs adds to the pages: the README as the home page, and the docstring of each public name."""

import re
from pathlib import Path

from mkdocs.structure.files import File

import kernelpac


def on_files(files, config):
    readme = Path(config.config_file_path).with_name("README.md").read_text(encoding="utf-8")
    # The site holds docs/ alone, so a link to another file of the repository becomes its text.
    readme = re.sub(r"\[([^\]]+)\]\((?!docs/|https?:|#)[^)]+\)", r"\1", readme)
    files.append(File.generated(config, "index.md", content=readme.replace("](docs/", "](")))
    return files


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri != "api.md":
        return markdown.replace("](../README.md", "](index.md")
    names = sorted(kernelpac.__all__, key=str.lower)
    return "\n\n".join([markdown, *map(_entry, names)])


def _entry(name):
    item = getattr(kernelpac, name)
    # The kinds of warning would each repeat the methods of their base.
    repeats = kernelpac.KernelpacWarning in getattr(item, "__bases__", ())
    return f"::: {item.__module__}.{name}" + ("\n    options: {inherited_members: false}" if repeats else "")
