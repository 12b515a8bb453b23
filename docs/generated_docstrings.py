"""MkDocs reads the source, so it needs help to see the docstrings that the table of options completes."""

import inspect

import griffe


class GeneratedDocstrings(griffe.Extension):
    def on_instance(self, *, obj, **_):
        is_job = obj.is_function and any(str(decorator.value) == "job" for decorator in obj.decorators)
        if is_job or obj.path == "kernelpac.datasets.request.ReadingOptions":
            obj.docstring.value = inspect.getdoc(griffe.dynamic_import(obj.path))
