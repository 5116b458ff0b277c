#!/bin/sh
# Usage: demo.sh FOLDER
# Reads the campaign that is recorded in fixtures/tuning, and writes its report into FOLDER.
set -eu
mkdir -p "${1:?usage: demo.sh FOLDER}"
folder=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."
export EVIDENCE_HOME="$folder/home" EVIDENCE_LEDGER=fixtures/tuning

# Shows a command and runs it. The first argument is the exit code that it must give.
show() {
  expected=$1
  shift
  printf '\n$ %s\n' "$*"
  code=0
  "$@" || code=$?
  [ "$code" = "$expected" ] || { echo "the demo expected exit code $expected, not $code" >&2; exit 1; }
  echo
}

cat <<'END'
A small model runs with --max-num-seqs 4 in float32. Would 8 or 16, or bfloat16, serve more tokens within the SLO?
`evidence run fixtures/tuning.toml --repeat 3` started each of the five setups three times, on a real vLLM on a busy CPU.
To ask that ledger your own questions, put `--ledger fixtures/tuning` after any command below.

# 1. Which setup is best?
END
show 0 evidence status

echo "# 2. How much better is it than the current one, allowing for noise?"
show 0 evidence compare current seqs-16-float32 \
  --fact load.capacity.concurrency --fact load.capacity.output_tokens_per_s --fact load.c16.ttft_ms.p95

echo "# 3. Why was bfloat16 rejected? Its outputs drift, by more than a limit that was tightened after the runs."
show 1 evidence gates seqs-16-bfloat16

echo "# 4. Does all that follow from what was recorded? An auditor needs only the owner's public key."
show 0 evidence verify --deep --trust "$(cat fixtures/tuning.key)"

echo "# 5. The same on one page, where every value opens its evidence. Open it in a browser."
show 0 evidence report --out "$folder/report.html"
