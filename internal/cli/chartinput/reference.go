package chartinput

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"strings"
)

// Reference says where a chart is. It has either a URL or a Path.
type Reference struct {
	// URL is that of the chart in an OCI registry, or that of an HTTP repository.
	URL string
	// Name is the chart's name. It is empty with a Path.
	Name    string
	Version string
	// Path is a directory or a packaged chart on this machine, or the HTTP URL of a packaged chart.
	Path string
}

// IsOCI reports whether the chart is in an OCI registry.
func (r Reference) IsOCI() bool { return strings.HasPrefix(r.URL, "oci://") }

// ParseReference reads the values of --chart, --repo and --version. The last two may be empty.
func ParseReference(chart, repository, version string) (Reference, error) {
	if repository != "" {
		if !hasScheme(repository) || strings.Contains(chart, "/") {
			return Reference{}, errors.New("--repo takes the URL of a repository, and --chart then takes only the name of a chart in it")
		}
		chart = strings.TrimRight(strings.TrimSuffix(repository, "/index.yaml"), "/") + "/" + chart
	}
	if !hasScheme(chart) {
		if _, err := os.Stat(chart); errors.Is(err, os.ErrNotExist) {
			return Reference{}, fmt.Errorf("there is no directory or file %s: for a chart in a repository, use --chart REPOSITORY-URL/NAME or an oci:// URL", chart)
		}
		return Reference{Path: chart, Version: version}, nil
	}
	// The errors do not repeat the URL, because it may contain a password.
	address, err := url.Parse(chart)
	switch {
	case err != nil || address.Host == "":
		return Reference{}, errors.New("the chart's URL is not valid")
	case address.User != nil:
		return Reference{}, errors.New("the chart's URL contains credentials: put them in a Secret, and name it with --pull-secret")
	case address.Scheme == "oci":
		return parseOCI(address, version)
	case address.Scheme != "http" && address.Scheme != "https":
		return Reference{}, fmt.Errorf("the chart's URL must start with oci://, https:// or http://, not %s://", address.Scheme)
	case strings.HasSuffix(address.Path, ".tgz") || strings.HasSuffix(address.Path, ".tar.gz"):
		return Reference{Path: chart, Version: version}, nil
	}
	return parseRepository(address, version)
}

func hasScheme(reference string) bool { return strings.Contains(reference, "://") }

// parseOCI turns a tag into a version, and leaves a digest in the URL.
func parseOCI(address *url.URL, version string) (Reference, error) {
	repository, digest, hasDigest := strings.Cut(strings.TrimRight(address.Path, "/"), "@")
	repository, tag, _ := strings.Cut(repository, ":")
	// A tag cannot contain a plus sign, so Helm writes it as an underscore.
	tag = strings.ReplaceAll(tag, "_", "+")
	switch {
	case repository == "":
		return Reference{}, fmt.Errorf("oci://%s names no chart: add the chart's path in the registry", address.Host)
	case tag != "" && version != "" && tag != version:
		return Reference{}, fmt.Errorf("the chart's URL has the tag %s, and --version is %s: give only one of the two", tag, version)
	case hasDigest && version != "":
		return Reference{}, errors.New("the chart's URL has a digest, which leaves no choice of version: remove the digest or --version")
	}
	reference := Reference{URL: "oci://" + address.Host + repository, Name: path.Base(repository)}
	if hasDigest {
		reference.URL += "@" + digest
	} else {
		reference.Version = cmp.Or(version, tag)
	}
	return reference, nil
}

// parseRepository takes the chart's name from after a #, or else from the end of the path.
func parseRepository(address *url.URL, version string) (Reference, error) {
	repository, name := strings.TrimRight(address.Path, "/"), address.Fragment
	if name == "" {
		repository, name = path.Split(repository)
	}
	if name == "" || name == "index.yaml" {
		return Reference{}, errors.New("the URL names a repository, but no chart in it: use --chart REPOSITORY-URL/NAME")
	}
	address.Path, address.RawPath, address.Fragment = strings.TrimRight(strings.TrimSuffix(repository, "/index.yaml"), "/"), "", ""
	return Reference{URL: address.String(), Name: name, Version: version}, nil
}
