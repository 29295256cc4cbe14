name: pytest-llmgen
description: Shows what a pull request changes in behaviour, judges its tests, and proposes more.
branding:
  icon: git-pull-request
  color: green

inputs:
  model:
    description: A litellm model name, with its key in `env`. Without a key, no model is used.
    default: none
  max-cost:
    description: The most to spend on one run, in dollars.
    default: "0.50"
  max-time:
    description: The most seconds to spend on comparing and generating.
    default: "900"
  fail-on:
    description: What fails the step beside a failing test. Any of `findings`, `changes` and `untested`, or `none`.
    default: findings
  working-directory:
    description: pytest's rootdir.
    default: .
  token:
    description: For the comment. Only that step gets it.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Get ready
      shell: bash
      env:
        EVENT: ${{ github.event_name }}
        FAIL_ON: ${{ inputs.fail-on }}
      run: |
        if [ "$EVENT" != pull_request ]; then
          echo "::error::Use this action only on pull_request. On $EVENT it could run a fork's code with your secrets."
          exit 1
        fi
        for word in ${FAIL_ON//,/ }; do
          case $word in
            findings | changes | untested | none) ;;
            *) echo "::error::fail-on takes findings, changes, untested or none, and not $word."; exit 1 ;;
          esac
        done
        python -c "import pytest_llmgen" 2> /dev/null || python -m pip install "$GITHUB_ACTION_PATH"

    - uses: actions/cache/restore@v5
      with:
        path: ${{ inputs.working-directory }}/.llmgen_cache
        key: llmgen-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: llmgen-

    - name: Review the pull request
      id: review
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BASE: origin/${{ github.base_ref }}
        MODEL: ${{ inputs.model }}
        MAX_COST: ${{ inputs.max-cost }}
        MAX_TIME: ${{ inputs.max-time }}
        FAIL_ON: ${{ inputs.fail-on }}
        IS_FORK: ${{ github.event.pull_request.head.repo.full_name != github.repository }}
        REPORTS: ${{ runner.temp }}/llmgen-reports
      run: |
        mkdir -p "$REPORTS"
        status=0
        # GitHub leaves a secret empty where it withholds it, as from a fork or from Dependabot.
        if [ "$IS_FORK" = true ]; then MODEL=none; fi
        for name in $(compgen -e); do
          if [[ $name == *_API_KEY && -z ${!name} ]]; then MODEL=none; fi
        done

        # These come before any test is generated, so that they judge the author's own.
        llmgen prove --diff "$BASE" --json > "$REPORTS/prove.json" || true
        llmgen mutants --diff "$BASE" --json > "$REPORTS/mutants.json" || true
        if [[ $FAIL_ON == *untested* ]]; then
          python -m pytest --llmgen --llmgen-diff="$BASE" --llmgen-check || status=$?
        fi

        options=(--llmgen-model="$MODEL" --llmgen-max-time="$MAX_TIME")
        if [ "$MODEL" != none ] && [ -n "$MAX_COST" ]; then options+=(--llmgen-max-cost="$MAX_COST"); fi
        if [[ $FAIL_ON == *findings* ]]; then options+=(--llmgen-fail-on-findings); fi
        if [[ $FAIL_ON == *changes* ]]; then options+=(--llmgen-fail-on-changes); fi
        for report in report.md report.html report.json tests.patch; do
          options+=(--llmgen-report="$REPORTS/$report")
        done
        python -m pytest --llmgen --llmgen-diff="$BASE" "${options[@]}" || status=$?
        echo "status=$status" >> "$GITHUB_OUTPUT"

        python -m pytest_llmgen._report.pull_request "$REPORTS" "$BASE" > "$REPORTS/comment.md"
        cat "$REPORTS/comment.md" >> "$GITHUB_STEP_SUMMARY"

    # Also after a failure: the replies are paid for.
    - uses: actions/cache/save@v5
      if: always() && steps.review.outcome != 'skipped'
      with:
        path: ${{ inputs.working-directory }}/.llmgen_cache
        key: llmgen-${{ github.run_id }}-${{ github.run_attempt }}

    - uses: actions/upload-artifact@v6
      id: upload
      with:
        name: llmgen-reports
        path: ${{ runner.temp }}/llmgen-reports
        overwrite: true

    # A fork's token cannot write. Its report is in the job's summary.
    - name: Write or update the comment
      if: github.event.pull_request.head.repo.full_name == github.repository
      shell: bash
      working-directory: ${{ runner.temp }}/llmgen-reports
      env:
        GH_TOKEN: ${{ inputs.token }}
        ISSUES: repos/${{ github.repository }}/issues
        NUMBER: ${{ github.event.pull_request.number }}
        DOWNLOAD: ${{ steps.upload.outputs.artifact-url }}
      run: |
        if [ -s tests.patch ]; then
          printf '\n%s\n' "To take the tests, [download them]($DOWNLOAD) and run \`git apply tests.patch\`." >> comment.md
        fi
        ours='.[] | select(.user.type == "Bot" and (.body | startswith("## llmgen:"))) | .id'
        ids=$(gh api "$ISSUES/$NUMBER/comments" --paginate --jq "$ours") || ids=
        request=(--method POST "$ISSUES/$NUMBER/comments")
        if [ -n "$ids" ]; then request=(--method PATCH "$ISSUES/comments/$(tail -n 1 <<< "$ids")"); fi
        gh api --silent "${request[@]}" --field body=@comment.md ||
          echo "::warning::The comment could not be written. Give the job the permission pull-requests: write."

    - name: Pass or fail
      shell: bash
      env:
        STATUS: ${{ steps.review.outputs.status }}
      run: exit "$STATUS"
