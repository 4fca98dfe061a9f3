site_name: unity_gym
site_description: Any Unity ML-Agents build as a Gymnasium, PettingZoo or Stable-Baselines3 environment
site_dir: build/site
use_directory_urls: false  # so that the pages also open from a folder, without a server
watch: [unity_gym, examples, notebooks, README.md, CHANGELOG.md, CONTRIBUTING.md]
hooks: [tools/docs_hook.py]
extra_css: [assets/site.css]
not_in_nav: /repository/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the site fetches nothing from other hosts
  icon:
    logo: material/gamepad-variant
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - search.highlight
    - toc.follow
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: {icon: material/weather-night, name: Switch to the dark theme}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: {icon: material/weather-sunny, name: Switch to the light theme}

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search:
      separator: '[\s\-_.,:=/()"`]+'  # so that "restarts" finds max_restarts
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            filters:
              - "!^_"
            inherited_members: true  # the envs have most of their methods from private base classes
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            show_symbol_type_heading: true

nav:
  - Getting started:
      - Overview: index.md
      - Install: getting-started/install.md
      - Your first model: getting-started/first-model.md
      - Your own Unity game: getting-started/unity-tutorial.md
      - Choosing a class: getting-started/choosing.md
  - Guides:
      - Training:
          - Train a game: guides/train.md
          - It does not learn: guides/not-learning.md
          - Choose a model: guides/choose-a-model.md
          - Tune the settings: guides/tune.md
          - Stable-Baselines3: guides/training.md
          - Self-play: guides/self-play.md
          - Learning from a demonstration: guides/sparse.md
          - Your own training loop: guides/custom-loop.md
          - Demonstration files: guides/demos.md
          - ONNX models: guides/onnx.md
      - Many agents:
          - Any scene, many players: guides/async.md
          - Teams and arenas: guides/groups.md
          - PettingZoo: guides/pettingzoo.md
      - Working with a game:
          - The Unity Editor: guides/editor.md
          - Notebooks: guides/notebooks.md
          - Side channels: guides/side-channels.md
      - Other libraries:
          - Compatibility: guides/compatibility.md
          - RLlib: guides/ray.md
          - Moving from Unity's packages: guides/migrating.md
      - Running:
          - Servers and long runs: guides/servers.md
          - Several machines: guides/cluster.md
          - Testing a game in CI: guides/testing-in-ci.md
          - Windows and macOS: guides/systems.md
          - Troubleshooting: guides/troubleshooting.md
  - Concepts:
      - Glossary: concepts/glossary.md
      - Episodes: concepts/episodes.md
      - Spaces: concepts/spaces.md
      - Layers: concepts/layers.md
      - Generations: concepts/generations.md
      - Performance: concepts/performance.md
  - Reference:
      - Options: reference/options.md
      - Command line: reference/cli.md
      - Config file: reference/config.md
      - Built-in scenes: reference/builtin.md
      - Python API:
          - Overview: reference/api.md
          - Training and scoring: reference/api/training.md
          - Gymnasium envs: reference/api/gymnasium.md
          - PettingZoo envs: reference/api/pettingzoo.md
          - UnityAsyncEnv and Simulation: reference/api/async.md
          - Batches, ticks and specs: reference/api/data.md
          - sb3: reference/api/sb3.md
          - onnx: reference/api/onnx.md
          - demos: reference/api/demos.md
          - notebook: reference/api/notebook.md
          - side_channels: reference/api/side_channels.md
          - errors: reference/api/errors.md
          - cluster: reference/api/cluster.md
          - rllib: reference/api/rllib.md
          - tianshou: reference/api/tianshou.md
          - torchrl: reference/api/torchrl.md
          - compat: reference/api/compat.md
