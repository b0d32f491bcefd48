package browser

import (
	"context"
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"fedstack.io/fedstack/test/sandbox"
)

const patience = time.Minute

var (
	screenshots = flag.String("screenshots", "", "A directory to save a picture of each view in.")

	ctx   = context.Background()
	fleet *sandbox.Fleet
	// adminURL is that of a dashboard that runs with the sandbox's own kubeconfig.
	adminURL string
)

func TestBrowser(t *testing.T) {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(patience)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Browser")
}

var _ = BeforeSuite(func() {
	startChromium()
	var err error
	fleet, err = sandbox.Start(ctx, sandbox.Options{Clusters: []string{"eu", "us", "ap"}, SaveCPU: true, Progress: os.Stdout})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(fleet.Stop)
	Expect(fleet.Install(ctx)).To(Succeed())
	for cluster, labels := range map[string]string{"eu": "ring=canary", "us": "size=large", "ap": "size=small"} {
		run("kubectl label -n kube-federation-system kubefedcluster " + cluster + " env=prod " + labels)
	}
	for _, namespace := range []string{"platform", "shop", "blog", "team"} {
		run("kubectl create namespace " + namespace)
	}
	run("kubectl label namespace shop fedstack.io/access=cluster")
	run("kubectl apply -f testdata/fleet.yaml")
	Eventually(field("blog", "blog", ".status.rollout.phase")).Should(Equal("AwaitingApproval"))
	run("fedstackctl rollout approve blog -n blog")
	run("fedstackctl wait blog -n blog --timeout=2m")
	editBlog("Field notes", "Rename the blog")
	run("kubectl wait fstack/checkout -n shop --for=jsonpath={.status.readyClusters}=1/2 --timeout=2m")
	adminURL, _ = startDashboard()
})

func tryRun(input, line string) (string, error) {
	words := strings.Fields(line)
	return fleet.Run(ctx, input, words[0], words[1:]...)
}

func run(line string) string {
	GinkgoHelper()
	output, err := tryRun("", line)
	Expect(err).NotTo(HaveOccurred())
	return output
}

// field polls a value of a stack on the hub.
func field(namespace, stack, path string) func() (string, error) {
	return func() (string, error) {
		return tryRun("", "kubectl get fstack/"+stack+" -n "+namespace+" -o jsonpath={"+path+"}")
	}
}

// editBlog makes a new revision of the stack blog, and waits until it needs approval.
func editBlog(title, cause string) {
	GinkgoHelper()
	Expect(fleet.Run(ctx, "", "kubectl", "patch", "fstack/blog", "-n", "blog", "--type=json", "-p", `[
		{"op": "replace", "path": "/metadata/annotations/kubernetes.io~1change-cause", "value": "`+cause+`"},
		{"op": "replace", "path": "/spec/members/0/template/data/title", "value": "`+title+`"},
		{"op": "replace", "path": "/spec/members/1/template/stringData/key", "value": "opensesame `+title+`"}]`)).Error().NotTo(HaveOccurred())
	Eventually(field("blog", "blog", ".status.history[0].changeCause}{.status.rollout.phase")).Should(Equal(cause + "AwaitingApproval"))
}

// startDashboard returns the URL that the command prints.
func startDashboard(flags ...string) (string, *gexec.Session) {
	GinkgoHelper()
	command := fleet.Command(ctx, "fedstackctl", append([]string{"dashboard", "--no-browser"}, flags...)...)
	session, err := gexec.Start(command, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { Eventually(session.Interrupt()).Should(gexec.Exit(0)) })
	Eventually(session).Should(gbytes.Say(`^http://127\.0\.0\.1:\d+/\?token=\w+\n`))
	return strings.TrimSpace(string(session.Out.Contents())), session
}
