package flux

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"fedstack.io/fedstack/test/chartserver"
	"fedstack.io/fedstack/test/sandbox"
)

var (
	ctx   = context.Background()
	fleet *sandbox.Fleet
)

func TestFlux(t *testing.T) {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(250 * time.Millisecond)
	RunSpecs(t, "Flux")
}

const sources = `
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: shop}
spec: {url: %q, ref: {branch: main}, interval: 1s}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmChart
metadata: {name: db}
spec: {sourceRef: {kind: GitRepository, name: shop}, chart: charts/db, interval: 1h}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: policies}
spec: {url: %q, insecure: true, interval: 1h}
`

const stacks = `
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {name: shop}
spec:
  placement: {clusters: [{name: eu}]}
  members:
  - {name: app, artifact: {sourceRef: {kind: GitRepository, name: shop}, path: deploy/prod}}
  - name: web
    dependsOn: [app]
    chart: {sourceRef: {kind: GitRepository, name: shop}, path: charts/web, values: {cluster: $(fedstack.cluster.name)}}
---
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {name: extras}
spec:
  placement: {clusters: [{name: eu}]}
  members:
  - {name: notes, artifact: {sourceRef: {kind: GitRepository, name: shop}, path: notes}}
  - {name: db, chart: {sourceRef: {kind: HelmChart, name: db}}}
  - {name: policies, artifact: {sourceRef: {kind: OCIRepository, name: policies}}}
`

func configMap(name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {value: %q}\n", name, value)
}

func run(input, line string) string {
	GinkgoHelper()
	words := strings.Fields(line)
	printed, err := fleet.Run(ctx, input, words[0], words[1:]...)
	Expect(err).NotTo(HaveOccurred())
	return printed
}

// deployed lists the values of the ConfigMaps in the cluster.
func deployed() []string {
	GinkgoHelper()
	return strings.Fields(run("", "kubectl --context eu get configmaps -o jsonpath={.items[*].data.value}"))
}

func shopRevision() string {
	GinkgoHelper()
	return run("", "kubectl get fstack shop -o jsonpath={.status.revision}")
}

var _ = It("Stacks follow a Git repository and a registry through Flux's source-controller", func() {
	var err error
	fleet, err = sandbox.Start(ctx, sandbox.Options{Clusters: []string{"eu"}, SaveCPU: true, Progress: os.Stdout})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(fleet.Stop)
	DeferCleanup(func() {
		if CurrentSpecReport().Failed() {
			GinkgoWriter.Println(fleet.Run(ctx, "", "kubectl", "get", "federatedstacks,gitrepositories,helmcharts,ocirepositories"))
		}
	})
	Expect(fleet.Install(ctx)).To(Succeed())
	run("", "kubectl label namespace default fedstack.io/access=cluster")

	By("installing Flux on a hub that runs already")
	flux, err := fleet.StartFlux(ctx)
	DeferCleanup(flux.Stop, syscall.SIGKILL)
	Expect(err).NotTo(HaveOccurred())

	By("deploying a kustomization, a chart, plain manifests, a chart that Flux packaged, and an OCI artifact")
	registry := chartserver.NewRegistry(chartserver.Options{})
	DeferCleanup(registry.Close)
	registry.PushArtifact("policies", "latest", chartserver.Package(map[string]string{"policy.yaml": configMap("policy", "policy-1")}), "")
	repository := startGitRepository()
	first := repository.commit(map[string]string{
		"deploy/base/kustomization.yaml": "resources: [app.yaml]\n",
		"deploy/base/app.yaml":           configMap("app", "app-1"),
		"deploy/prod/kustomization.yaml": "resources: [../base]\nnamePrefix: prod-\n",
		"charts/web/Chart.yaml":          "apiVersion: v2\nname: web\nversion: 1.0.0\n",
		"charts/web/templates/web.yaml":  configMap("web", "web-1-{{ .Values.cluster }}"),
		"charts/db/Chart.yaml":           "apiVersion: v2\nname: db\nversion: 2.0.0\n",
		"charts/db/templates/db.yaml":    configMap("db", "db-{{ .Chart.Version }}"),
		"notes/notes.yaml":               configMap("notes", "notes-1"),
	})
	run(stacks, "kubectl apply -f -")
	run(fmt.Sprintf(sources, repository.url, registry.URL("policies")), "kubectl apply -f -")
	Eventually(deployed).Should(ConsistOf("app-1", "web-1-eu", "notes-1", "db-2.0.0", "policy-1"))
	run("", "kubectl --context eu get configmap prod-app")
	run("", "fedstackctl wait shop --timeout 1m")
	Expect(shopRevision()).To(Equal("1"))

	By("making no revision for a commit that changes nothing under the stack's paths")
	unrelated := repository.commit(map[string]string{"README.md": "A shop.\n", "notes/notes.yaml": configMap("notes", "notes-2")})
	Eventually(deployed).Should(ContainElement("notes-2"))
	Consistently(shopRevision, 2*time.Second, 250*time.Millisecond).Should(Equal("1"))

	By("making one revision for a commit that changes both members")
	second := repository.commit(map[string]string{
		"deploy/base/app.yaml":          configMap("app", "app-2"),
		"charts/web/templates/web.yaml": configMap("web", "web-2-{{ .Values.cluster }}"),
	})
	Eventually(deployed).Should(ContainElements("app-2", "web-2-eu"))
	run("", "fedstackctl wait shop --timeout 1m")
	Expect(shopRevision()).To(Equal("2"))

	By("showing the commit of each revision")
	const abbreviated = 7
	history := run("", "fedstackctl rollout history shop")
	Expect(history).To(MatchRegexp(`(?m)^1\s.*` + first[:abbreviated]))
	Expect(history).To(MatchRegexp(`(?m)^2\s.*` + second[:abbreviated]))
	Expect(history).NotTo(ContainSubstring(unrelated[:abbreviated]))

	By("restarting, rolling back and tearing down while Flux is gone")
	flux.Stop(syscall.SIGKILL)
	fleet.StopController()
	Expect(fleet.StartController(ctx)).To(Succeed())
	run("", "fedstackctl rollout undo shop")
	Eventually(deployed).Should(ConsistOf("app-1", "web-1-eu", "notes-2", "db-2.0.0", "policy-1"))
	run("", "kubectl delete fstack shop extras --timeout 1m")
	Expect(deployed()).To(BeEmpty())
})
