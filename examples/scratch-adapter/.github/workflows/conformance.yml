# For a project that has execenv among its dependencies, and this folder's files at its root.
name: Conformance

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  conformance:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: npm ci
      # Repeat --lane to see several lanes side by side in the summary.
      - name: Check the contract
        run: >-
          npx --no -- execenv conformance --lane scratch
          --reporter github --expected-failures expected-failures.txt --output conformance.json
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: conformance
          path: conformance.json
