#!/bin/sh
# Usage: demo.sh SCRATCH
# Records the campaign in fixtures/ into a new ledger under SCRATCH, signed with a key made there for the purpose.
set -eu
fixtures=$(cd "$(dirname "$0")/../fixtures" && pwd)
mkdir -p "${1:?usage: demo.sh SCRATCH}"
cd "$(mktemp -d "$1/campaign-XXXXXX")"
cp -R "$fixtures"/. .
export EVIDENCE_HOME="$PWD/home" EVIDENCE_LEDGER=evidence

# Shows a command and runs it. The first argument is the exit code that it must give.
show() {
  expected=$1
  shift
  printf '\n$ %s\n' "$*"
  code=0
  "$@" || code=$?
  [ "$code" = "$expected" ] || { echo "the demo expected exit code $expected, not $code" >&2; exit 1; }
}

show 0 evidence init
show 0 evidence plan plan.toml
show 0 evidence collect cache-8m log=cache-8m.log
show 0 evidence collect cache-256m log=cache-256m.log bench=bench.json
show 1 evidence gates
show 0 evidence explain cache-8m started
show 0 evidence verify --deep

show 0 evidence report --out report.html

printf '\nNow a live run, as "evidence run" recorded it and an auditor receives it.\n'
show 0 evidence verify live-run --trust "$(cat live-run.key)"
show 0 evidence gates --ledger live-run
show 0 evidence project --ledger live-run --out results

# Shows some keys of a document, or of its first qualification row.
part() {
  printf '\nFrom %s:\n' "$1"
  python - "$@" <<'END'
import json, sys

document = json.load(open(sys.argv[1], encoding="utf-8"))
document = document.get("qualifications", [document])[0]
print(json.dumps({key: document[key] for key in sys.argv[2:]}, indent=2))
END
}

part results/cpu/smollm/profile.json resolved
part results/cpu/packet.json recommendation promoted
part results/cpu/qualification.json machineClass result measured

printf '\nThe report of the first campaign:\n%s\n' "$PWD/report.html"
