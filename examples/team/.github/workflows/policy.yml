# Copy this file to the root of the repository that holds the config.
name: Agent policy

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]

permissions:
  contents: read
  pull-requests: write

jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      # This checks out the pull request merged into its base branch, which is then HEAD^1.
      - uses: actions/checkout@v4
        with: {fetch-depth: 2, persist-credentials: false}
      - uses: actions/setup-go@v5
        with: {go-version: stable, cache: false}

      # Set the repository variable DUDUCLAW_REPOSITORY to the URL of your clone of duduclaw.
      - name: Install duduclaw
        env: {REPOSITORY: "${{ vars.DUDUCLAW_REPOSITORY }}"}
        run: |
          git clone --depth 1 "$REPOSITORY" "$RUNNER_TEMP/duduclaw"
          go -C "$RUNNER_TEMP/duduclaw" install ./cli/duduclaw

      - name: Test the policy
        run: duduclaw test --format github

      - name: Show what changes
        run: duduclaw plan --against HEAD^1 --format markdown | tee "$RUNNER_TEMP/plan.md" >> "$GITHUB_STEP_SUMMARY"
        shell: bash

      - name: Comment
        if: ${{ !github.event.pull_request.head.repo.fork }}
        env: {GH_TOKEN: "${{ github.token }}", NUMBER: "${{ github.event.number }}"}
        run: gh pr comment "$NUMBER" --edit-last --create-if-none --body-file "$RUNNER_TEMP/plan.md"

      - name: Refuse to loosen without the label
        if: ${{ !contains(github.event.pull_request.labels.*.name, 'loosens-permissions') }}
        run: duduclaw plan --against HEAD^1 --fail-on-loosen
