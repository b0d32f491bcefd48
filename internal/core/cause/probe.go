package cause

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
)

// The kubelet's Events start with these.
const (
	readinessProbe = "Readiness probe"
	livenessProbe  = "Liveness probe"
	startupProbe   = "Startup probe"
)

// minProbeFailure is how long a container may fail its probes after it starts, as most do, before that is a finding.
// It is less than the 25 seconds after which the kubelet may begin to drop a pod's Events.
const minProbeFailure = 20 * time.Second

var (
	httpStatusPattern = regexp.MustCompile(`HTTP probe failed with statuscode: (\d{3})\b`)
	probeFailures     = []phrase{
		{"connection refused", []string{"connection refused"}},
		{"timeout", []string{"timeout", "timed out", "deadline exceeded"}},
	}
)

// failingProbe returns the probe that keeps a running container from being ready, and how long after the container's
// start it last failed. Both times are from the node's clock.
func (s *search) failingProbe(c container) (Finding, time.Duration) {
	started, probe := parseTime(tree.String(c.status, "state", "running", "startedAt")), readinessProbe
	if c.status["started"] == false {
		probe = startupProbe
	}
	found, at := s.lastProbeFailure(c, probe)
	if found.Reason == "" || started.IsZero() {
		return Finding{}, 0
	}
	return found, at.Sub(started)
}

// lastProbeFailure returns the zero values if none of the probes has failed.
func (s *search) lastProbeFailure(c container, probes ...string) (Finding, time.Time) {
	for _, failure := range s.eventsOf(c.pod, eventUnhealthy) {
		for _, probe := range probes {
			if failure.container != c.name || !strings.HasPrefix(failure.message, probe) {
				continue
			}
			var status string
			if match := httpStatusPattern.FindStringSubmatch(failure.message); match != nil {
				status = "HTTP status " + match[1]
			}
			found := s.aboutContainer(c, v1alpha1.CauseProbeFailed, "fails its "+strings.ToLower(probe), cmp.Or(status, paraphrase(failure.message, probeFailures)))
			// A container that is restarted refuses connections at first, whatever is wrong with it.
			found.volatile = probe != readinessProbe
			return found, failure.lastSeen
		}
	}
	return Finding{}, time.Time{}
}
