# Copy this to .github/workflows/, and pull-request.sh to ci/. In the repository's settings, add
#   the secret EVIDENCE_KEY     the private half of a key that the owner listed with `writer add KEY --delegating`
#   the variable OWNER_KEY      the owner's verifier key
#   the variable EVIDENCE_PIP   what pip is to install: a wheel's address, or git+URL@COMMIT
# and require the status `evidence`. A pull request can change this file, so let CODEOWNERS cover .github/ and ci/.
# A fork's pull request is checked, but gets no status: push its commits to a branch here to merge it.
name: evidence

on: pull_request

permissions: {}

# A run that is cancelled could be a failure that nobody sees, so later pushes wait.
concurrency:
  group: evidence-${{ github.event.pull_request.number }}
  cancel-in-progress: false

# Whatever a pull request can name reaches the shell in a variable, and never as part of a script.
env:
  BRANCH: ${{ github.head_ref }}
  EVIDENCE_PIP: ${{ vars.EVIDENCE_PIP }}
  # DOCUMENTS: results    # if you commit what `evidence project` writes
  # PIN: ../base/seen.pin

jobs:
  record:
    # The plan's commands run beside the secret, so a fork's pull request records nothing.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux] # with the GPUs, and vLLM on its PATH
    permissions:
      contents: write
    outputs:
      commit: ${{ steps.pushed.outputs.commit }}
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.head_ref }}
          fetch-depth: 0
      - name: Install
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet "$EVIDENCE_PIP"
          mkdir "$RUNNER_TEMP/bin"
          ln -s "$RUNNER_TEMP/venv/bin/evidence" "$RUNNER_TEMP/bin/"
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
      - name: Run what the gates still need
        env:
          EVIDENCE_KEY: ${{ secrets.EVIDENCE_KEY }}
          EVIDENCE_HOME: ${{ runner.temp }}/evidence-home
        run: sh ci/pull-request.sh record "$BRANCH" run plan.toml --resume
      - id: pushed
        if: always()
        run: echo "commit=$(git rev-parse "refs/remotes/origin/$BRANCH")" >> "$GITHUB_OUTPUT"

  check:
    needs: record
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
      statuses: write
    env:
      COMMIT: ${{ needs.record.outputs.commit || github.event.pull_request.head.sha }}
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.base_ref }}
          path: base
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          ref: ${{ env.COMMIT }}
          path: change
          fetch-depth: 0
          persist-credentials: false
      - name: Install
        run: pipx install "$EVIDENCE_PIP"
      - name: Check with the base's script
        id: check
        working-directory: change
        env:
          OWNER_KEY: ${{ vars.OWNER_KEY }}
        run: sh ../base/ci/pull-request.sh check ../base "$RUNNER_TEMP/comment.md"
      - name: Summarise
        if: ${{ !cancelled() }}
        run: cat "$RUNNER_TEMP/comment.md" >> "$GITHUB_STEP_SUMMARY"
      # The commit that `record` pushed starts no workflow, so its status is set here. A fork's token may not write.
      - name: Set the status and comment
        if: ${{ !cancelled() && needs.record.result != 'skipped' }}
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.pull_request.number }}
          STATE: ${{ steps.check.outcome == 'success' && needs.record.result == 'success' && 'success' || 'failure' }}
        run: |
          gh api "repos/$GH_REPO/statuses/$COMMIT" -f state="$STATE" -f context=evidence
          gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/comment.md"
