# Comments on each pull request: what changed in behaviour, how good its tests are, and tests to add.
# Save as .github/workflows/llmgen.yml. For a model, add the secret OPENAI_API_KEY.
name: llmgen

# Never pull_request_target: that would run a fork's code with your key.
on:
  pull_request:

permissions: {}

concurrency:
  group: llmgen-${{ github.ref }}
  cancel-in-progress: true

jobs:
  llmgen:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      pull-requests: write # for the comment; a fork's token is read-only all the same
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # for the merge base
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install # your project, and what its tests need
        run: pip install --editable ".[test]"
      - uses: OWNER/pytest-llmgen@main # where you host this repository
        with:
          model: openai/gpt-6.1-terra
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
