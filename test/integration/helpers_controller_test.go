package integration

import (
	"io"
	"net/http"
	"os"
	"slices"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/test/sandbox"
)

// Helpers that start, restart and inspect the controller.

func controllerLog() string {
	GinkgoHelper()
	logged, err := os.ReadFile(fleet.ControllerLog())
	Expect(err).NotTo(HaveOccurred())
	return string(logged)
}

func startController() {
	GinkgoHelper()
	Expect(fleet.StartController(ctx, controllerFlags...)).To(Succeed())
}

func restartController() {
	GinkgoHelper()
	fleet.KillController()
	startController()
}

// runControllerWith adds flags until the spec ends.
func runControllerWith(flags ...string) {
	GinkgoHelper()
	usual := controllerFlags
	controllerFlags = slices.Concat(usual, flags)
	DeferCleanup(func() {
		controllerFlags = usual
		restartController()
	})
	restartController()
}

// startReplica starts one more controller, which ends with the spec.
func startReplica(flags ...string) *sandbox.Controller {
	GinkgoHelper()
	fleet.StopController()
	replica, err := fleet.StartReplica(ctx, sandbox.Replica{Flags: slices.Concat(controllerFlags, flags)})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(replica.Stop, syscall.SIGTERM)
	return replica
}

// deleteLeases removes what the controllers of earlier specs have left. The table of slots outlives its replicas, and one
// that was killed also leaves its Leases, so that it would pass for a replica of this spec until they expire.
func deleteLeases() {
	GinkgoHelper()
	Expect(hub.Client.DeleteAllOf(ctx, lease(""), client.InNamespace(systemNamespace))).To(Succeed())
}

func scrape(url string) string {
	GinkgoHelper()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	Expect(err).NotTo(HaveOccurred())
	response, err := http.DefaultClient.Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	Expect(err).NotTo(HaveOccurred())
	return string(body)
}
