package connection

import (
	"context"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"fedstack.io/fedstack/internal/util/text"
)

const (
	// failureThreshold is the number of failed probes in a row that close a connection. One alone may be transient.
	failureThreshold = 2
	// agentFailureThreshold lets probes time out for long enough that a half-open tunnel is replaced first. Otherwise
	// the loss of one replica's node would make all its clusters unreachable for a moment.
	agentFailureThreshold = 4
	probeJitter           = 0.1
)

// monitor probes the cluster until ctx ends, and keeps a Connection open while it is healthy.
// It calls publish after every probe.
func (c *clusterClient) monitor(ctx context.Context, period time.Duration, publish func(State)) {
	defer c.transport.CloseIdleConnections()

	// A cluster that has only just failed is the most likely to be back soon, so the first retries are quick.
	initialBackoff := wait.Backoff{
		Duration: min(c.timers.MinProbeInterval, period), Factor: 2, Jitter: probeJitter, Cap: period, Steps: math.MaxInt32,
	}
	backoff, failures := initialBackoff, 0
	threshold := failureThreshold
	if c.target.Agent != nil {
		threshold = agentFailureThreshold
	}
	var state State
	for {
		err := c.awaitAgent(ctx)
		if err == nil {
			err = c.probeAndConnect(ctx, &state)
		}
		if ctx.Err() != nil {
			return
		}
		var delay time.Duration
		if err == nil {
			backoff, failures = initialBackoff, 0
			state.Health, state.Message = Healthy, ""
			delay = wait.Jitter(period, probeJitter)
		} else {
			failures++
			if failures >= threshold {
				c.disconnect(&state, err)
			}
			delay = backoff.Step()
		}
		publish(state)
		if c.waitForNextProbe(ctx, delay) != nil {
			return
		}
	}
}

// awaitAgent keeps the State as it is while an agent is expected back, as after a restart of the gateway.
func (c *clusterClient) awaitAgent(ctx context.Context) error {
	if agent := c.target.Agent; agent != nil {
		return agent.Tunnels.Await(ctx, agent.Cluster)
	}
	return nil
}

// disconnect closes the state's Connection, if it has one, and records why.
func (c *clusterClient) disconnect(state *State, probeErr error) {
	if state.Connection != nil {
		state.Connection.close()
		state.Connection = nil
	}
	// The next probe must not reuse a socket that has gone silent.
	c.transport.CloseIdleConnections()
	health, message := diagnose(probeErr, c.target)
	state.Health, state.Message = health, text.Line(message)
}

// waitForNextProbe waits for the delay to pass. A call of requestProbe cuts it short, but not to less than
// MinProbeInterval. It returns an error if ctx ends first.
func (c *clusterClient) waitForNextProbe(ctx context.Context, delay time.Duration) error {
	due := c.timers.Clock.After(delay)
	earliest := c.timers.Clock.After(c.timers.MinProbeInterval)
	var requested <-chan struct{} // It is nil, and so never ready, until the earliest time.
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-earliest:
			requested = c.probeRequests
		case <-requested:
			return nil
		case <-due:
			return nil
		}
	}
}
