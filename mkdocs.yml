site_name: rlnotes
strict: true
use_directory_urls: false
exclude_docs: "*.py"
not_in_nav: /repository/
hooks: [docs/site_hooks.py]
watch: [README.md, rlnotes_agents, rlnotes_envs, zoo]
validation:
  omitted_files: warn
  anchors: warn
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
extra_css: [site.css]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., zoo]
          options:
            docstring_style: sphinx
            docstring_options: {warnings: false}
            filters: ["!^_", "^__init__$"]
            merge_init_into_class: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
nav:
  - Home: index.md
  - Course:
      - course/index.md
      - course/planning.md
      - course/monte-carlo.md
      - course/q-learning.md
      - course/cliff.md
      - course/traces.md
      - course/average-reward.md
      - course/dyna.md
      - course/dqn.md
      - course/double.md
      - course/prioritized.md
      - course/dueling.md
      - course/reinforce.md
      - course/actor-critic.md
      - course/search.md
      - course/alphazero.md
  - Environments: [tasks.md, games.md, go.md]
  - Agents:
      - agents/tabular.md
      - agents/own_rule.md
      - agents/planning.md
      - agents/deep.md
      - agents/dqn.md
      - agents/reinforce.md
      - agents/q_actor_critic.md
      - agents/advantage_actor_critic.md
      - agents/own_deep_agent.md
      - agents/search.md
      - agents/alpha.md
  - Using them: [training.md, evaluation.md, views.md, checkpoints.md]
  - The zoo: [command.md, comparing.md, trained.md, rl_zoo.md]
  - Reference: [api.md, benchmarks.md, alternatives.md, architecture.md]
