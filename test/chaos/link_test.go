package chaos

import (
	"math/rand/v2"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"fedstack.io/fedstack/test/sandbox"
)

// slowLatency keeps a request on a slow link well within inFlight.
const slowLatency = 20 * time.Millisecond

// putBehindAgent joins a cluster through an agent, whose requests to the API server go to another address. Each kill of
// a controller is then also a restart of its gateway.
func (f *faultyFleet) putBehindAgent(cluster *sandbox.Cluster, server string, joinFlags ...string) {
	var err error
	f.link, err = f.NewGatewayLink(ctx)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(f.link.Close)
	join := append([]string{"join", cluster.Name, "--agent", "--gateway", f.link.URL()}, joinFlags...)
	Expect(f.Run(ctx, "", "fedstackctl", join...)).Error().NotTo(HaveOccurred())
	// At its usual pace, the agent would sit out most of a round on one stalled link.
	Expect(cluster.StartAgent(ctx, sandbox.Agent{Server: server, Flags: []string{"--tunnel-silence=1500ms"}})).Error().NotTo(HaveOccurred())
}

// disturbLink ends any slowness of the agent's link, and may cut, stall or slow it. Without random, it does none of those.
func (f *faultyFleet) disturbLink(random *rand.Rand) {
	if f.link == nil {
		return
	}
	f.link.SetLatency(0)
	if random == nil {
		return
	}
	switch random.IntN(20) {
	case 0, 1:
		f.link.Cut()
	case 2:
		f.link.Stall()
	case 3, 4, 5:
		f.link.SetLatency(slowLatency)
	default:
		return
	}
	f.linkFaults++
}
