site_name: dispersio
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
  omitted_files: warn
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.snippets:
      check_paths: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            inherited_members: true
            show_root_heading: true
            show_root_full_path: false
            show_bases: false
            show_source: false
            show_if_no_docstring: true
            filters: ["!^_", "!^estimate$"]
            docstring_options:
              warn_unknown_params: false
              warn_missing_types: false
nav:
  - dispersio: index.md
  - Guides: [tutorial.md, overdispersion.md, coming-from-r.md, verdict.md, messages.md]
  - Models: [data.md, formulas.md, families.md]
  - Results: [inference.md, r2.md, selection.md, report.md, studies.md, harrison2014.md]
  - Reference: [command-line.md, api.md, methods.md, speed.md, limits.md, architecture.md, changelog.md]
