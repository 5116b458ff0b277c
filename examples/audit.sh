#!/bin/sh
# Usage: OWNER_KEY=... audit.sh LEDGER DOCUMENTS EARLIER
# A CI job: fails unless the ledger is the owner's, has lost nothing of EARLIER, supports its facts and gives these
# documents. EARLIER is a pin file, a bundle or an earlier copy. It must exist, and is not written.
set -eu
[ -d "${1:?the ledger}" ] || { echo "$1 is not a folder. A bundle in its place would hide candidates" >&2; exit 2; }
evidence verify "$1" --trust "${OWNER_KEY:?the verifier key of the owner}" \
  --extends "${3:?a pin file or an earlier copy}" --deep
evidence project --ledger "$1" --out "${2:?the folder of documents}" --check
