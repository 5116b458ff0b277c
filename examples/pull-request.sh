#!/bin/sh
# The two jobs of pull-request.yml. Run it at the top of a checkout of the pull request, with the ledger in evidence/.
#
#   EVIDENCE_KEY=... pull-request.sh record BRANCH COMMAND...   runs `evidence COMMAND...`, and pushes what that recorded
#   OWNER_KEY=...    pull-request.sh check BASE COMMENT         checks it against the checkout BASE, and writes COMMENT
#
# PLAN names the plan's file, if it is not plan.toml.
# DOCUMENTS names the folder of projected documents, if they are committed. PIN names a pin file to check as well.
set -eu
export EVIDENCE_LEDGER=evidence

as_ci() {
  git -c user.name=evidence-ci -c user.email=evidence-ci@example.invalid "$@"
}

# A verdict, whichever it is, is no fault of the job. Only `gates` and `run` exit with 1 or 3 for one.
whatever_the_verdict() {
  "$@" || { code=$?; [ "$code" -eq 1 ] || [ "$code" -eq 3 ] || return "$code"; }
}

record() {
  branch=${1:?the branch}
  shift
  : "${EVIDENCE_KEY:?the private half of a delegating key}"
  status=0
  # The runs are pushed however the command ends, or a crash would take its own evidence with it.
  if [ "${1:?a command}" = run ]; then
    whatever_the_verdict evidence "$@" || status=$?
  else
    evidence "$@" || status=$?
  fi
  # The ledger goes first and alone: this job's log is its own, so it always merges, and documents may not.
  push "Record evidence" evidence
  if [ -n "${DOCUMENTS:-}" ]; then
    evidence project --out "$DOCUMENTS"
    push "Project the evidence" "$DOCUMENTS"
  fi
  return "$status"
}

push() {
  git add --all -- "$2"
  git diff --cached --quiet && return
  as_ci commit --quiet --message "$1"
  if ! git push --quiet origin "HEAD:refs/heads/$branch"; then # the branch has moved meanwhile
    as_ci pull --quiet --no-rebase --no-edit origin "refs/heads/$branch"
    git push --quiet origin "HEAD:refs/heads/$branch"
  fi
}

# Where `record` has refused a plan, the verdicts are still those of the one before.
unless_recorded() {
  [ -f "$1" ] || return 0
  whatever_the_verdict evidence gates --plan "$1" > /dev/null || printf '%s\n\n' \
    "## ❌ The ledger does not have the plan as it is in this pull request" \
    "So nothing below is about it: see the jobs' logs. For other versions, give the plan a new \`name\`. Only an approver may amend one that has evidence."
}

check() {
  base=${1:?a checkout of the base} comment=${2:?the file for the comment}
  : "${OWNER_KEY:?the verifier key of the owner}"
  echo "### ❌ The ledger could not be checked: see the job's log" > "$comment"
  # What is checked is what merging would leave, so a branch need not be up to date.
  [ -e "$base/.git" ] || { echo "$base is not a git checkout" >&2; return 2; }
  commit=$(git -C "$base" rev-parse HEAD)
  as_ci merge --quiet --no-edit "$commit"
  [ -d evidence ] || { echo "evidence is not a folder. A bundle in its place would hide candidates" >&2; return 2; }

  status=0
  set -- --trust "$OWNER_KEY" --extends "$base" --deep
  [ -z "${PIN:-}" ] || set -- "$@" --extends "$PIN"
  evidence verify "$@" || status=$?
  [ -z "${DOCUMENTS:-}" ] || evidence project --out "$DOCUMENTS" --check || status=$?
  changes=$(whatever_the_verdict evidence gates --format markdown --base "$base") || status=$?
  {
    [ "$status" -eq 0 ] || printf '%s\n\n' "### ❌ The ledger's check failed, so do not rely on these verdicts: see the job's log"
    [ "$status" -ne 0 ] || unless_recorded "${PLAN:-plan.toml}"
    printf '%s\n' "$changes"
  } > "$comment"
  return "$status"
}

case ${1:-} in
  record | check) "$@" ;;
  *) echo "usage: $0 record BRANCH COMMAND... | check BASE COMMENT" >&2; exit 2 ;;
esac
