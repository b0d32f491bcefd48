// Package timing holds the controller's clock and its timers, so that a test can replace or shorten them
// in one place. It touches nothing. Delays that users set, such as removalDelay, are part of the API instead.
package timing

import (
	"time"

	"k8s.io/utils/clock"
)

// Timers is the clock, and every delay that shapes how the controller behaves. It is never changed once in use.
type Timers struct {
	Clock clock.WithTickerAndDelayedExecution

	// RequestTimeout bounds a read, or the opening of a watch.
	RequestTimeout time.Duration
	// WriteTimeout bounds a write to a cluster. It outlasts the slowest admission webhook, so that the
	// webhook's own error is the one reported.
	WriteTimeout time.Duration
	// PollInterval is how often a kind that cannot be watched is listed.
	PollInterval time.Duration
	// ProbeTimeout bounds one health probe of a cluster.
	ProbeTimeout time.Duration
	// MinProbeInterval is the least time between two probes, however many requests fail.
	MinProbeInterval time.Duration
	// ClusterHeartbeat is how often a KubeFedCluster's lastProbeTime is written while nothing else changes.
	ClusterHeartbeat time.Duration
	// RejoinGrace is how long a removal waits for an unjoined cluster, unless the stack sets removalDelay.
	RejoinGrace time.Duration

	// RetryBase and RetryMax bound the exponential backoff of a failed write to a cluster.
	RetryBase, RetryMax time.Duration
	// DriftBackoffBase is the first pause between repairs, once another writer keeps undoing them.
	DriftBackoffBase time.Duration
	// LostWriteWindow is how long a write that got no answer may still take effect.
	LostWriteWindow time.Duration
	// RestartWindow is the same for a write by the previous process. It is short, because an API server drops
	// the requests of a client that has gone.
	RestartWindow time.Duration
	// RevisionRetry is how soon an unreadable revision is read again.
	RevisionRetry time.Duration
	// RenderRestoreWindow is how long a missing render is waited for, before the stored chart is rendered again.
	RenderRestoreWindow time.Duration
	// RenderSweep is how often unused renders are looked for. One is deleted when it is found for the second time.
	RenderSweep time.Duration

	// FlappingInterval is the least time between two changes of an output or an input, once it has had many in a row.
	FlappingInterval time.Duration

	// DiagnosisDelay is how long a workload is not ready before its pods are watched, which spares a quick rollout.
	DiagnosisDelay time.Duration
	// DiagnosisListWait is how long a report waits for the first list of pods, if it would otherwise lose a cause.
	DiagnosisListWait time.Duration
	// CauseLinger is how long a cause outlasts its evidence. By then the workload is mostly ready, or the pod that
	// replaces another has the same fault, and a status in between has been saved.
	CauseLinger time.Duration
	// RelapseWindow is how long a workload that had a fault is diagnosed without delay. A container that crashes is
	// ready for a moment after each back-off, unless it has a probe.
	RelapseWindow time.Duration

	// ProgressInterval is how often a binding's status is written while objects are still being applied.
	ProgressInterval time.Duration
	// WaitingDebounce delays a binding's first status if it only says that it waits. Most waits end sooner.
	WaitingDebounce time.Duration
	// RenderQueueDebounce is the same for a status that only says that a chart is being rendered, while that awaits its turn.
	RenderQueueDebounce time.Duration
	// StatusDebounce is the least time between two routine writes of a stack's status.
	StatusDebounce time.Duration
	// StatusDebouncePerCluster lengthens it for each cluster of the stack, since a large fleet reports more often.
	StatusDebouncePerCluster time.Duration
	// ReportDebouncePerCluster delays the reconcile that follows a cluster's report, so that it takes in many. See Scaled.
	ReportDebouncePerCluster time.Duration
	// ScanIntervalPerStack is the least time between two readings of all of a cluster's bindings, and
	// PruneDebouncePerStack delays the news of a changed binding for the stacks that wait to prune there. See Scaled.
	ScanIntervalPerStack, PruneDebouncePerStack time.Duration
	// EditDebounce delays a stack's status after an edit, while its clusters are still applying that edit.
	EditDebounce time.Duration

	// ValuesSettle is how long a stack with valuesFrom, and those values, must stay unchanged before they make a
	// revision. One commit often changes both, and they reach the hub in either order.
	ValuesSettle time.Duration
	// MinSourceInterval is the least time between two lookups of a chart's or an artifact's version.
	MinSourceInterval time.Duration
	// SourceRetryBase is the first pause after a failed fetch. It doubles up to the member's interval.
	SourceRetryBase time.Duration

	// QueryHeartbeat is how often the status of an unanswered StackQuery is written.
	QueryHeartbeat time.Duration
	// QuerySilence is how long either side of a query waits to hear from the other. It outlasts a change of leader.
	QuerySilence time.Duration
	// QueryTTL is how long after its creation a query is deleted, whether or not it has been answered.
	QueryTTL time.Duration

	// TunnelHandshake bounds the opening of a tunnel, and so how long the gateway keeps an unauthenticated connection.
	TunnelHandshake time.Duration
	// TunnelPing is how often each end of a tunnel sends something.
	TunnelPing time.Duration
	// TunnelSilence is how long either end waits for a byte before it closes the tunnel. It is no longer than
	// LostWriteWindow, so that a write that is stuck in the link cannot arrive later than that.
	TunnelSilence time.Duration
	// RedialBase and RedialMax bound the exponential backoff of dialing a gateway. Jitter adds up to as much again.
	RedialBase, RedialMax time.Duration
	// AgentGrace is how long requests wait for an agent whose tunnel has ended, before its cluster is unreachable.
	AgentGrace time.Duration
	// GatewayStartGrace is the same after the gateway has started, when all agents dial at once.
	GatewayStartGrace time.Duration
	// PeerExpiry is how long a replica of the gateway may be out of reach before the others forget it.
	PeerExpiry time.Duration
	// AgentSettingsPoll is how often a connected agent reads its Secret.
	AgentSettingsPoll time.Duration
	// AgentKeyLifetime is the age at which a connected agent replaces its key.
	AgentKeyLifetime time.Duration

	// LeaseDuration, RenewDeadline and RetryPeriod are as in client-go's leader election. They hold for the
	// leader's Lease and for those of the shards.
	LeaseDuration, RenewDeadline, RetryPeriod time.Duration
}

// Default returns the timers that the released controller runs with.
func Default() *Timers {
	return &Timers{
		Clock: clock.RealClock{},

		RequestTimeout:   30 * time.Second,
		WriteTimeout:     45 * time.Second,
		PollInterval:     5 * time.Second,
		ProbeTimeout:     5 * time.Second,
		MinProbeInterval: 250 * time.Millisecond,
		ClusterHeartbeat: 5 * time.Minute,
		RejoinGrace:      30 * time.Second,

		RetryBase:        100 * time.Millisecond,
		RetryMax:         30 * time.Second,
		DriftBackoffBase: time.Second,
		LostWriteWindow:  15 * time.Second,
		RestartWindow:    3 * time.Second,
		RevisionRetry:    5 * time.Second,

		RenderRestoreWindow: 20 * time.Second,
		RenderSweep:         time.Minute,

		FlappingInterval: 5 * time.Second,

		DiagnosisDelay:    5 * time.Second,
		DiagnosisListWait: 2 * time.Second,
		CauseLinger:       3 * time.Second,
		RelapseWindow:     10 * time.Minute,

		ProgressInterval:         3 * time.Second,
		WaitingDebounce:          time.Second,
		RenderQueueDebounce:      30 * time.Second,
		StatusDebounce:           500 * time.Millisecond,
		StatusDebouncePerCluster: 10 * time.Millisecond,
		ReportDebouncePerCluster: 200 * time.Microsecond,
		ScanIntervalPerStack:     200 * time.Microsecond,
		PruneDebouncePerStack:    5 * time.Millisecond,
		EditDebounce:             time.Second,

		ValuesSettle:      3 * time.Second,
		MinSourceInterval: 5 * time.Second,
		SourceRetryBase:   time.Second,

		QueryHeartbeat: 3 * time.Second,
		QuerySilence:   25 * time.Second,
		QueryTTL:       10 * time.Minute,

		TunnelHandshake:   10 * time.Second,
		TunnelPing:        5 * time.Second,
		TunnelSilence:     15 * time.Second,
		RedialBase:        250 * time.Millisecond,
		RedialMax:         5 * time.Second,
		AgentGrace:        20 * time.Second,
		GatewayStartGrace: time.Minute,
		PeerExpiry:        time.Minute,
		AgentSettingsPoll: 10 * time.Second,
		AgentKeyLifetime:  30 * 24 * time.Hour,

		LeaseDuration: 15 * time.Second,
		RenewDeadline: 10 * time.Second,
		RetryPeriod:   time.Second,
	}
}

// unscaled is the number of items for which work on all of them is too cheap to be worth a delay.
const unscaled = 10

// Scaled returns the pause between two passes over some items, which keeps the passes' share of the CPU constant as the
// items grow in number. It is zero for a few.
func Scaled(perItem time.Duration, items int) time.Duration {
	return perItem * time.Duration(max(items-unscaled, 0))
}
