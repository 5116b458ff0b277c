#!/bin/sh
# Usage: OWNER_KEY=... audit.sh LEDGER DOCUMENTS PIN
# A CI job: fails unless the ledger is the owner's, extends the pin, supports its facts and gives these documents.
set -eu
evidence verify "${1:?the ledger}" --trust "${OWNER_KEY:?the verifier key of the owner}" --pin "${3:?the pin file}" --deep
evidence project --ledger "$1" --out "${2:?the folder of documents}" --check
