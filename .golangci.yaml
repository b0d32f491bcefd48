version: "2"
run:
  timeout: 15m
linters:
  default: standard
  enable:
  - bodyclose
  - containedctx
  - copyloopvar
  - depguard
  - durationcheck
  - errchkjson
  - errorlint
  - exhaustive
  - forbidigo
  - ginkgolinter
  - gocritic
  - intrange
  - misspell
  - modernize
  - nilerr
  - nilnil
  - noctx
  - nolintlint
  - predeclared
  - revive
  - thelper
  - unconvert
  - unparam
  - usestdlibvars
  - wastedassign
  settings:
    depguard:
      rules:
        api:
          files: ["**/apis/**"]
          list-mode: strict
          allow: [k8s.io/apimachinery]
        graph:
          files: ["**/graph/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, gonum.org/v1/gonum/graph]
        pure:
          files:
          - "**/scheduler/*.go"
          - "**/internal/{assign,health,kinds,ownership,plan,text,tree}/*.go"
          - "**/internal/propagate/{advance,decide,frontier,report,retire,runs,snapshot,workloads}.go"
          - "!$test"
          list-mode: lax
          allow: [k8s.io/client-go/kubernetes/scheme]
          deny:
          - {pkg: context, desc: decisions do no I/O}
          - {pkg: net, desc: decisions do no I/O}
          - {pkg: os, desc: decisions do no I/O}
          - {pkg: k8s.io/client-go, desc: decisions do no I/O}
          - {pkg: sigs.k8s.io/controller-runtime, desc: decisions do no I/O}
          - {pkg: fedstack.io/fedstack/internal/connection, desc: decisions do no I/O}
          - {pkg: fedstack.io/fedstack/internal/hub, desc: decisions do no I/O}
          - {pkg: fedstack.io/fedstack/internal/propagate, desc: imports point one way}
          - {pkg: fedstack.io/fedstack/internal/watch, desc: decisions do no I/O}
        everywhere:
          deny:
          - {pkg: sigs.k8s.io/controller-runtime/pkg/client/fake, desc: test against real API servers}
          - {pkg: k8s.io/client-go/kubernetes/fake, desc: test against real API servers}
          - {pkg: k8s.io/client-go/dynamic/fake, desc: test against real API servers}
          - {pkg: sigs.k8s.io/kubefed/pkg/controller, desc: only KubeFed's types are imported}
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      forbid:
      - {pattern: ^time\.Sleep$, msg: wait on a condition}
    revive:
      enable-default-rules: true
      rules:
      - name: dot-imports
        arguments: [{allowedPackages: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega]}]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [fedstack.io/fedstack]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
