package manager

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"time"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/fetch"
	"fedstack.io/fedstack/internal/util/timing"
)

// Options are the controller's flags.
type Options struct {
	// Namespace is the hub's system namespace.
	Namespace      string
	LeaderElect    bool
	MetricsAddress string
	// ProbeAddress is where the controller serves its own health. ProbePeriod is for the probes of clusters.
	ProbeAddress string
	ProbePeriod  time.Duration
	PprofAddress string
	Sharded      bool
	KubeFed      Mode
	// AllowedSources has comma-separated URL prefixes.
	AllowedSources string
	// GatewayAddress is where agents are accepted, and AdvertiseAddress where the other replicas reach that.
	GatewayAddress, AdvertiseAddress string
	ClusterProxyAddress              string
	// Timers has no flag. Nil means the defaults.
	Timers *timing.Timers
}

// BindFlags declares the flags, with their defaults.
func (o *Options) BindFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.Namespace, "kubefed-namespace", v1alpha1.DefaultSystemNamespace,
		"The hub's system namespace, which contains the KubeFedClusters, their tokens, and the revisions of stacks.")
	flags.Var(&o.KubeFed, "kubefed",
		"What to do with KubeFed's federated objects: serve propagates them, and observe only reads them. "+
			"The default is observe with --sharded or on a hub that has a KubeFedConfig, and otherwise serve.")
	flags.BoolVar(&o.LeaderElect, "leader-elect", false,
		"Enable leader election, so that only one replica is active at a time.")
	flags.BoolVar(&o.Sharded, "sharded", false,
		"Divide the clusters among all replicas that have this flag. An elected leader also schedules the stacks.")
	flags.StringVar(&o.AllowedSources, "allowed-sources", "",
		"Comma-separated URL prefixes that every namespace may fetch charts and artifacts from, such as oci://registry.example.com/charts. "+
			"A namespace's annotation "+v1alpha1.AllowedSourcesAnnotation+" adds to them. A namespace with cluster access may use any URL.")
	flags.StringVar(&o.PprofAddress, "pprof-bind-address", "0",
		"The address that serves Go's pprof profiles, such as 127.0.0.1:6060. 0 disables them.")
	flags.StringVar(&o.MetricsAddress, "metrics-bind-address", "0",
		"The address that serves Prometheus metrics, such as :8080. 0 disables them.")
	flags.StringVar(&o.ProbeAddress, "health-probe-bind-address", "0",
		"The address that serves /healthz and /readyz, such as :8081. 0 disables them.")
	flags.StringVar(&o.GatewayAddress, "gateway-bind-address", "0",
		"The address that accepts agents, such as :8082. It speaks plain HTTP, because each tunnel has its own mutual TLS. 0 disables the gateway.")
	flags.StringVar(&o.AdvertiseAddress, "gateway-advertise-address", "",
		"The host and port at which the other replicas reach this one's gateway. The default is the address that it binds, or else the one from which it reaches the hub.")
	flags.StringVar(&o.ClusterProxyAddress, "cluster-proxy-bind-address", "0",
		"The address that serves the aggregated API clusters/proxy, such as :8443. 0 disables it.")
	flags.DurationVar(&o.ProbePeriod, "cluster-probe-period", 10*time.Second,
		"The time between two health probes of each member cluster.")
}

func (o *Options) validate() error {
	if o.ProbePeriod <= 0 {
		return errors.New("--cluster-probe-period must be positive")
	}
	if o.Sharded && o.KubeFed == modeServe {
		return errors.New("--sharded cannot be used with --kubefed=serve: a federated object has one status for all its clusters")
	}
	if _, _, err := net.SplitHostPort(o.AdvertiseAddress); err != nil && o.AdvertiseAddress != "" {
		return fmt.Errorf("--gateway-advertise-address: %w", err)
	}
	if _, err := fetch.ParsePolicy(o.AllowedSources); err != nil {
		return fmt.Errorf("--allowed-sources: %w", err)
	}
	return nil
}

// kubeFedMode returns the mode that --kubefed has set, or else the default for the hub.
func (o *Options) kubeFedMode(hasKubeFedConfig bool) Mode {
	switch {
	case o.KubeFed != "":
		return o.KubeFed
	case hasKubeFedConfig, o.Sharded:
		return modeObserve
	}
	return modeServe
}

// Mode says what the controller does with KubeFed's federated objects. It is a flag.Value, and empty if not set.
type Mode string

const (
	modeServe   Mode = "serve"
	modeObserve Mode = "observe"
)

func (m *Mode) String() string { return string(*m) }

// Set implements flag.Value.
func (m *Mode) Set(value string) error {
	mode := Mode(value)
	if mode != modeServe && mode != modeObserve {
		return errors.New("must be serve or observe")
	}
	*m = mode
	return nil
}
