package tunnel

import (
	"math"

	"k8s.io/apimachinery/pkg/util/wait"

	"fedstack.io/fedstack/internal/util/timing"
)

// RedialBackoff spaces out the attempts to open a tunnel. Its jitter keeps a fleet from dialing in step.
func RedialBackoff(timers *timing.Timers) wait.Backoff {
	return wait.Backoff{Duration: timers.RedialBase, Factor: 2, Jitter: 1, Cap: timers.RedialMax, Steps: math.MaxInt32}
}
