site_name: kernelpac
site_description: Kernel methods that say how far their answers can be trusted
nav:
  - index.md
  - Start: [tutorial-label.md, tutorial-cluster.md, tutorial-spectrum.md, coming-from-scikit-learn.md, idea.md]
  - Use: [certificates.md, labelling.md, classification.md, deploying.md, serving.md, clustering.md, spectra.md, regression.md]
  - Data: [data.md, images.md, tables.md, large-data.md]
  - Reference: [jobs.md, command-line.md, api.md, model-files.md]
  - Evidence: [mathematics.md, covariance-mathematics.md, labelling-mathematics.md, decision-mathematics.md, regression-mathematics.md, benchmarks.md]
  - code-map.md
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
