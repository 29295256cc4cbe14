# Proposes tests for the functions that a merge request changes.
# Add this job to .gitlab-ci.yml, and a masked CI/CD variable OPENAI_API_KEY.
llmgen:
  image: python:3.13
  timeout: 30m
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0" # for the merge base
    MODEL: openai/gpt-6.1-terra
    MAX_COST: "0.50"
  cache:
    key: llmgen-$CI_MERGE_REQUEST_IID
    paths: [.llmgen_cache]
    when: always # also after a failure: the replies are paid for
  before_script:
    # Your project, with pytest-llmgen among its test dependencies.
    - pip install --editable ".[test]"
  script:
    - |
      # A fork's pipeline has none of your variables. Its tests come from docstrings, type hints and the suite.
      if [ -z "$OPENAI_API_KEY" ]; then MODEL=none; fi
      # Only a merged results pipeline has the first of these.
      base="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
      pytest --llmgen --llmgen-diff="$base" --junitxml=junit.xml \
        --llmgen-model="$MODEL" --llmgen-max-cost="$MAX_COST" --llmgen-max-time=900 \
        --llmgen-report=llmgen-reports/report.md \
        --llmgen-report=llmgen-reports/report.html \
        --llmgen-report=llmgen-reports/tests.patch
  artifacts:
    when: always
    expose_as: llmgen reports
    paths: [llmgen-reports/]
    reports:
      junit: junit.xml
