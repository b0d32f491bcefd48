#!/usr/bin/env bash
# Regenerates what is generated, and fails if that changes anything.
set -euo pipefail
cd "$(dirname "$0")/.."

generated=(apis deploy/chart docs/cli.md go.mod go.sum)
before=$(mktemp -d)
trap 'rm -rf "$before"' EXIT
tar -cf - "${generated[@]}" | tar -xf - -C "$before"

make --no-print-directory generate
# One of KubeFed's own tests imports a package that no longer exists, hence -e.
go mod tidy -e 2>/dev/null

for path in "${generated[@]}"; do
  diff -ru "$before/$path" "$path" || {
    echo "$path was out of date. It has been updated: commit it." >&2
    exit 1
  }
done
