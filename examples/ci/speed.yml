# For .github/workflows/. It fails a pull request that makes train.py more than 5% slower.
# Set the repository's variable COREWISE to corewise's wheel or git URL.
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
          pip install -r requirements.txt "$COREWISE"
        env:
          COREWISE: ${{ vars.COREWISE }}
      - run: >
          corewise compare --rev HEAD^1 --fail-slower 5 --markdown "$GITHUB_STEP_SUMMARY"
          -- python train.py
