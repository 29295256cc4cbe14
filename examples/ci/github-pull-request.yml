# Proposes tests for the functions that a pull request changes.
# Save as .github/workflows/llmgen.yml, and add the secret OPENAI_API_KEY.
name: llmgen

# Never pull_request_target: that would run a fork's code with your key.
on:
  pull_request:

permissions: {}

concurrency:
  group: llmgen-${{ github.ref }}
  cancel-in-progress: true

env:
  MODEL: openai/gpt-6.1-terra
  MAX_COST: "0.50"
  BASE: origin/${{ github.base_ref }}

jobs:
  # Needs no key. Delete this job if an untested function should not fail a pull request.
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # for the merge base
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install # your project, with pytest-llmgen among its test dependencies
        run: pip install --editable ".[test]"
      - name: Check that the changed functions are tested
        run: pytest --llmgen --llmgen-diff="$BASE" --llmgen-check

  generate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    outputs:
      reports: ${{ steps.upload.outputs.artifact-url }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install
        run: pip install --editable ".[test]"
      - uses: actions/cache/restore@v5
        with:
          path: .llmgen_cache
          key: llmgen-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: llmgen-
      - name: Generate tests
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          # A fork gets no secrets. Its tests come from docstrings, type hints and the suite.
          if [ -z "$OPENAI_API_KEY" ]; then MODEL=none; fi
          pytest --llmgen --llmgen-diff="$BASE" \
            --llmgen-model="$MODEL" --llmgen-max-cost="$MAX_COST" --llmgen-max-time=900 \
            --llmgen-report=llmgen-reports/report.md \
            --llmgen-report=llmgen-reports/report.html \
            --llmgen-report=llmgen-reports/tests.patch
      # Also after a failure: the replies are paid for.
      - uses: actions/cache/save@v5
        if: always()
        with:
          path: .llmgen_cache
          key: llmgen-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Show the report
        if: ${{ !cancelled() && hashFiles('llmgen-reports/report.md') != '' }}
        run: cat llmgen-reports/report.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        id: upload
        if: ${{ !cancelled() }}
        with:
          name: llmgen-reports
          path: llmgen-reports
          overwrite: true

  # The only job that may write, so it runs none of the pull request's code. A fork's token cannot comment.
  comment:
    needs: generate
    if: >-
      !cancelled() && needs.generate.outputs.reports != ''
      && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: llmgen-reports
          path: llmgen-reports
      - name: Write or update the comment
        env:
          GH_TOKEN: ${{ github.token }}
          ISSUES: repos/${{ github.repository }}/issues
          NUMBER: ${{ github.event.pull_request.number }}
          REPORTS: ${{ needs.generate.outputs.reports }}
        run: |
          cp llmgen-reports/report.md comment.md
          if [ -s llmgen-reports/tests.patch ]; then
            printf '\n%s\n' "To take the tests, [download them]($REPORTS) and run \`git apply tests.patch\`." >> comment.md
          fi
          ours='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith("## llmgen:"))) | .id'
          ids=$(gh api "$ISSUES/$NUMBER/comments" --paginate --jq "$ours")
          if [ -n "$ids" ]; then
            gh api --silent --method PATCH "$ISSUES/comments/$(tail -n 1 <<< "$ids")" --field body=@comment.md
          else
            gh api --silent --method POST "$ISSUES/$NUMBER/comments" --field body=@comment.md
          fi
