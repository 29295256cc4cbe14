# These run your project's tests, so they use the pytest-llmgen of the active environment.
# None of them asks a model or writes a test.
- id: llmgen-check
  name: the changed functions are tested
  entry: pytest -q --llmgen --llmgen-diff=HEAD --llmgen-check
  language: system
  types: [python]
  pass_filenames: false

- id: llmgen-prove
  name: the new and changed tests are sound
  entry: llmgen prove --diff HEAD
  language: system
  types: [python]
  pass_filenames: false

- id: llmgen-no-changes
  name: no behaviour has changed
  entry: pytest -q --llmgen --llmgen-diff=HEAD --llmgen-dry-run --llmgen-fail-on-changes
  language: system
  types: [python]
  pass_filenames: false
  stages: [manual]
