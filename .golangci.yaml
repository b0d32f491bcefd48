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
      # Imports go one way. See docs/architecture.md.
      rules:
        api:
          files: ["**/apis/**"]
          list-mode: strict
          allow: [k8s.io/apimachinery]
        graph:
          files: ["**/graph/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, gonum.org/v1/gonum/graph]
        # The list names only packages that this rule covers too, so it also holds for indirect imports.
        core:
          files: ["**/internal/core/**", "**/scheduler/*.go", "**/internal/util/{redact,text,tree,weakcache}/*.go", "!$test"]
          list-mode: lax
          allow:
          - fedstack.io/fedstack/apis/
          - fedstack.io/fedstack/graph
          - fedstack.io/fedstack/internal/core/
          - fedstack.io/fedstack/internal/util/redact
          - fedstack.io/fedstack/internal/util/text
          - fedstack.io/fedstack/internal/util/tree
          - fedstack.io/fedstack/internal/util/weakcache
          - fedstack.io/fedstack/scheduler
          - k8s.io/client-go/kubernetes/scheme
          deny:
          - {pkg: context, desc: decisions do no I/O}
          - {pkg: fedstack.io/fedstack/, desc: decisions do no I/O}
          - {pkg: k8s.io/client-go, desc: decisions do no I/O}
          - {pkg: k8s.io/utils/clock, desc: decisions are given the time}
          - {pkg: net, desc: decisions do no I/O}
          - {pkg: os, desc: decisions do no I/O}
          - {pkg: sigs.k8s.io/controller-runtime, desc: decisions do no I/O}
        scheduler:
          files: ["**/scheduler/*.go", "!$test"]
          deny:
          - {pkg: fedstack.io/fedstack/internal/core/, desc: imports go one way}
        util:
          files: ["**/internal/{util,metrics}/**", "!$test"]
          list-mode: lax
          allow: [fedstack.io/fedstack/apis/, fedstack.io/fedstack/internal/util/]
          deny:
          - {pkg: fedstack.io/fedstack/, desc: imports go one way}
        kube:
          files: ["**/internal/kube/**", "!$test"]
          deny:
          - {pkg: fedstack.io/fedstack/internal/chart/, desc: imports go one way}
        chart:
          files: ["**/internal/{kube,chart,agent,gateway}/**", "!$test"]
          deny:
          - {pkg: fedstack.io/fedstack/internal/cluster/, desc: imports go one way}
          - {pkg: fedstack.io/fedstack/internal/kubefed, desc: imports go one way}
        cluster:
          files: ["**/internal/{kube,chart,agent,gateway,cluster,kubefed}/**", "!$test"]
          deny:
          - {pkg: fedstack.io/fedstack/internal/hub/, desc: imports go one way}
          - {pkg: fedstack.io/fedstack/internal/view/, desc: imports go one way}
        hub:
          files: ["**/internal/{kube,chart,agent,gateway,cluster,kubefed,hub,view}/**", "!$test"]
          deny:
          - {pkg: fedstack.io/fedstack/controllers/, desc: imports go one way}
          - {pkg: fedstack.io/fedstack/internal/dashboard, desc: imports go one way}
          - {pkg: fedstack.io/fedstack/internal/clusterproxy, desc: imports go one way}
        controllers:
          files: ["**/controllers/**", "**/internal/{kube,chart,agent,gateway,cluster,kubefed,hub,view,dashboard,clusterproxy}/**", "!$test"]
          deny:
          - {pkg: fedstack.io/fedstack/internal/cli, desc: imports go one way}
          - {pkg: fedstack.io/fedstack/internal/manager, desc: imports go one way}
        agent:
          files: ["**/internal/{agent,gateway/tunnel,kube/apiproxy}/*.go", "!$test"]
          deny:
          - {pkg: k8s.io/api/, desc: the agent must stay small}
          - {pkg: k8s.io/client-go/kubernetes, desc: the agent must stay small}
          - {pkg: sigs.k8s.io/controller-runtime, desc: the agent must stay small}
        helm:
          files: ["$all", "!**/internal/chart/engine/*.go", "!**/cmd/fedstack-renderer/*.go", "!**/internal/cli/**"]
          deny:
          - {pkg: helm.sh/helm, desc: charts run only in fedstack-renderer}
          - {pkg: fedstack.io/fedstack/internal/chart/engine, desc: charts run only in fedstack-renderer}
        helm-in-cli:
          files: ["**/internal/cli/**"]
          list-mode: lax
          # These two only parse --set and .helmignore, and import nothing else of Helm.
          allow: [helm.sh/helm/v4/pkg/ignore, helm.sh/helm/v4/pkg/strvals]
          deny:
          - {pkg: helm.sh/helm, desc: charts run only in fedstack-renderer}
          - {pkg: fedstack.io/fedstack/internal/chart/engine, desc: charts run only in fedstack-renderer}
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
      - {pattern: ^time\.(Now|Since|Until|After|AfterFunc|NewTimer|NewTicker|Tick)$, msg: decisions are given the time}
    revive:
      enable-default-rules: true
      rules:
      - name: dot-imports
        arguments: [{allowedPackages: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega]}]
  exclusions:
    presets: [std-error-handling]
    rules:
    - linters: [forbidigo]
      text: decisions are given the time
      path-except: (internal/core|scheduler|graph)/
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [fedstack.io/fedstack]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
