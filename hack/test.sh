#!/usr/bin/env bash
# Runs the named test suites one after another, and stops at the first that fails.
# It prints one line for each suite, and a suite's own output only if it fails.
set -euo pipefail
cd "$(dirname "$0")/.."

# Dozens of mostly idle Go programs spend much of their CPU time on waking up. This lets Linux merge the wake-ups
# of this script's children that are less than 2 ms apart. Other systems have no such file.
{ echo 2000000 >/proc/self/timerslack_ns; } 2>/dev/null || true

# Specs mostly wait, so there are more processes than a small machine has cores. Each has four control planes.
run_specs() {
  go tool ginkgo --procs="${PROCS:-3}" --timeout=45m --no-color --silence-skips "$@"
}

run_suite() {
  case $1 in
    unit)
      # All other tests under test/ start API servers.
      # shellcheck disable=SC2046
      go test $(go list ./... | grep -v /test/) ./test/model ./test/sandbox &&
        go test ./test/docs -ginkgo.label-filter='!servers'
      ;;
    integration)
      run_specs ./test/integration
      ;;
    agents)
      run_specs --label-filter=main ./test/integration -- -agents
      ;;
    *)
      go test "./test/$1" -count=1 -timeout=45m
      ;;
  esac
}

output=$(mktemp)
trap 'rm -f "$output"' EXIT

for suite in "$@"; do
  printf '%-12s ' "$suite"
  SECONDS=0
  if run_suite "$suite" >"$output" 2>&1; then
    echo "ok (${SECONDS}s)"
  else
    echo "FAILED (${SECONDS}s)"
    cat "$output"
    exit 1
  fi
done
