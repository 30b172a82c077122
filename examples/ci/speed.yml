# For .github/workflows/. It fails a pull request that makes train.py more than 5% slower, or
# changes its results. It needs no secret or variable, so it also runs for pull requests from forks.
# Put corewise's wheel or git URL into requirements-speed.txt.
name: speed
on: pull_request
permissions:
  contents: read

jobs:
  compare:
    runs-on: ubuntu-24.04
    steps:
      # What is checked out is the merge of the pull request, whose first parent is its base.
      - uses: actions/checkout@v4
        with: {fetch-depth: 2}
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - run: |
          pip install torch --index-url https://download.pytorch.org/whl/cpu
          pip install -r requirements.txt -r requirements-speed.txt
      - run: >
          corewise compare --rev HEAD^1 --fail-slower 5 --fail-different
          --markdown "$GITHUB_STEP_SUMMARY" -- python train.py
