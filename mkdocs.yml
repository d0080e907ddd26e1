site_name: structgen
site_description: Make language models produce exactly the output you ask for.
extra_css: [style.css]
use_directory_urls: false # So that the pages also work when opened from a folder.
strict: true

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # It would be fetched from elsewhere. Pygments colours the code instead.

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

hooks: [scripts/reference.py, scripts/http_reference.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false
            docstring_style: null
            extensions: [scripts/reference.py]
            filters: ["!^_", "^__call__$"]
            heading_level: 3
            inherited_members: true
            line_length: 100
            members_order: source
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_overloads: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - index.md
  - install.md
  - Tutorials:
      - tutorials/extract.md
      - tutorials/formats.md
      - tutorials/agent.md
  - Extract:
      - how-to/get-the-right-values.md
      - how-to/extract-a-folder.md
      - how-to/read-documents.md
      - how-to/learn-from-labels.md
      - how-to/measure-accuracy.md
  - Generate:
      - how-to/describe-an-output.md
      - how-to/control-generation.md
      - how-to/export-gbnf.md
      - how-to/go-faster.md
      - how-to/use-the-shell.md
  - Tools and agents:
      - how-to/call-tools.md
      - how-to/control-an-agent.md
      - how-to/test-without-a-model.md
      - how-to/trace.md
  - Models and engines:
      - how-to/choose-a-model.md
      - how-to/use-transformers.md
      - how-to/use-a-remote-model.md
      - how-to/constrain-another-engine.md
      - how-to/run-a-server.md
      - how-to/migrate.md
  - About:
      - limits.md
      - performance.md
      - architecture.md
  - Reference:
      - reference/generation.md
      - reference/constraints.md
      - reference/engines.md
      - reference/extraction.md
      - reference/agents.md
      - reference/errors.md
      - reference/commands.md
      - reference/server.md
