package docs

import (
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"fedstack.io/fedstack/test/chartserver"
	"fedstack.io/fedstack/test/testkit"
)

// exampleRepository is the URL that the docs give for the example chart. The tests serve it on loopback.
const exampleRepository = "https://charts.example.com"

var repository *chartserver.Repository

func serveExampleChart() {
	files, err := testkit.ReadFolder(filepath.Join(root, "deploy", "examples", "charts", "cache"))
	Expect(err).NotTo(HaveOccurred())
	repository = chartserver.NewRepository(chartserver.Options{})
	DeferCleanup(repository.Close)
	repository.PushChart("cache", "1.0.0", chartserver.Chart("cache", "1.0.0", files))
}

// withLocalRepository returns manifests that fetch the example chart from the tests' own server.
func withLocalRepository(manifests string) string {
	return strings.ReplaceAll(manifests, exampleRepository, repository.URL())
}
