site_name: kernelpac
site_description: Kernel methods that say how far their answers can be trusted
# There is no nav, so every page under docs/ is listed.
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 3
use_directory_urls: false
extra_css: [site.css]
hooks: [docs/site_hooks.py]
exclude_docs: |
  *.py
  __pycache__/
validation:
  anchors: warn
  unrecognized_links: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warn_unknown_params: false }
            extensions: [docs/generated_docstrings.py]
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
