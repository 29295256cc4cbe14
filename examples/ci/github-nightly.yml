# Fills the largest gaps of the whole project within a cost cap, and opens a pull request.
# Save as .github/workflows/llmgen-nightly.yml, add the secret OPENAI_API_KEY,
# and allow Actions to create pull requests in the repository's settings.
name: llmgen nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions: {}

concurrency: llmgen-nightly

env:
  MODEL: openai/gpt-6.1-terra
  MAX_COST: "2"
  OUT: tests/generated
  BRANCH: llmgen/nightly

jobs:
  # While the last pull request is open, nothing is spent, and your edits to it are safe.
  waiting:
    if: ${{ !github.event.repository.fork }}
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      contents: read
      pull-requests: read
    outputs:
      open: ${{ steps.count.outputs.open }}
    steps:
      - name: Count the open pull requests
        id: count
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          open=$(gh pr list --head "$BRANCH" --json isCrossRepository --jq 'map(select(.isCrossRepository | not)) | length')
          echo "open=$open" >> "$GITHUB_OUTPUT"

  generate:
    needs: waiting
    if: needs.waiting.outputs.open == '0'
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install # your project, with pytest-llmgen among its test dependencies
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
          pytest --llmgen --llmgen-out="$OUT" \
            --llmgen-model="$MODEL" --llmgen-max-cost="$MAX_COST" --llmgen-max-time=3600 --llmgen-max-tests=50 \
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
        if: ${{ !cancelled() }}
        with:
          name: llmgen-reports
          path: llmgen-reports
          overwrite: true

  # The only job that may write, so it runs no test and has no key.
  propose:
    needs: generate
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v7
        with:
          name: llmgen-reports
          path: llmgen-reports
      - name: Open a pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          if [ ! -s llmgen-reports/tests.patch ]; then exit 0; fi
          title=$(sed -n '1s/^## //p' llmgen-reports/report.md)
          git switch --create "$BRANCH"
          git apply --index --include="$OUT/*" llmgen-reports/tests.patch
          git -c user.name="github-actions[bot]" -c user.email="41898282+github-actions[bot]@users.noreply.github.com" \
            commit --message "$title"
          git push --force origin "$BRANCH"
          gh pr create --base "$GITHUB_REF_NAME" --head "$BRANCH" --title "$title" --body-file llmgen-reports/report.md
