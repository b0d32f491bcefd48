package docs

import (
	"context"
	"os"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"fedstack.io/fedstack/test/sandbox"
)

const (
	// root is the checkout, seen from this package's directory.
	root = "../.."

	readmePath         = "README.md"
	gettingStartedPath = "docs/getting-started.md"
)

var (
	// pages is read before the specs are built, because there is a spec for each page and each manifest.
	pages []page
	fleet *sandbox.Fleet
)

func TestDocs(t *testing.T) {
	var err error
	if pages, err = readPages(os.DirFS(root)); err != nil {
		t.Fatal(err)
	}
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	RegisterFailHandler(Fail)
	RunSpecs(t, "Docs")
}

// The order matters: the getting-started page begins with a hub on which nothing is installed.
var _ = Describe("On real API servers,", Label("servers"), Ordered, ContinueOnFailure, func() {
	BeforeAll(func() {
		var err error
		// The sandbox outlives this node, so it cannot use the node's context.
		fleet, err = sandbox.Start(context.Background(), sandbox.Options{Clusters: []string{"eu", "us"}, Progress: GinkgoWriter})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(fleet.Stop)
		serveExampleChart()
	})

	Describe("the getting-started page", gettingStartedSpecs)
	Describe("the manifests", manifestSpecs)
	Describe("the examples", exampleSpecs)
})
