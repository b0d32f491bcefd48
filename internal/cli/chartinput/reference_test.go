package chartinput

import (
	"strings"
	"testing"
)

func TestParseReference(t *testing.T) {
	inRepository := Reference{URL: "https://example.com/charts", Name: "db"}
	for _, test := range []struct {
		chart, repository, version string
		want                       Reference
	}{
		{"oci://example.com:5000/charts/db", "", "1.x", Reference{URL: "oci://example.com:5000/charts/db", Name: "db", Version: "1.x"}},
		{"oci://example.com/db:1.0.0_b1", "", "", Reference{URL: "oci://example.com/db", Name: "db", Version: "1.0.0+b1"}},
		{"oci://example.com/db:1.0.0@sha256:ab", "", "", Reference{URL: "oci://example.com/db@sha256:ab", Name: "db"}},
		{"db", "oci://example.com/charts/", "", Reference{URL: "oci://example.com/charts/db", Name: "db"}},
		{"https://example.com/charts/db", "", "", inRepository},
		{"https://example.com/charts/db/", "", "", inRepository},
		{"https://example.com/charts/#db", "", "", inRepository},
		{"https://example.com/charts/index.yaml#db", "", "", inRepository},
		{"db", "https://example.com/charts/", "", inRepository},
		{"http://example.com/db", "", "", Reference{URL: "http://example.com", Name: "db"}},
		{"https://example.com/db-1.0.0.tgz", "", "", Reference{Path: "https://example.com/db-1.0.0.tgz"}},
		{".", "", "", Reference{Path: "."}},
	} {
		if got, err := ParseReference(test.chart, test.repository, test.version); err != nil || got != test.want {
			t.Errorf("%s: got %+v, %v", test.chart, got, err)
		}
	}
}

func TestParseReferenceRefuses(t *testing.T) {
	for given, want := range map[[3]string]string{
		{"stable/db"}:                                 "there is no directory or file stable/db",
		{"https://example.com"}:                       "no chart in it",
		{"https://example.com/index.yaml"}:            "no chart in it",
		{"oci://example.com"}:                         "names no chart",
		{"git://example.com/db"}:                      "must start with oci://",
		{"https://me:hunter2@example.com/db"}:         "--pull-secret",
		{"oci://example.com/db:1.0.0", "", "2.0.0"}:   "give only one",
		{"oci://example.com/db@sha256:ab", "", "1.x"}: "has a digest",
		{"a/db", "https://example.com"}:               "only the name",
	} {
		if _, err := ParseReference(given[0], given[1], given[2]); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", given, err)
		}
	}
}
