package fetch

import (
	"cmp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// chooseVersion returns the index of wanted itself, or else of the highest version in the range wanted, or -1.
// A prerelease is only in a range that names one. An empty range has every release.
func chooseVersion(versions []string, wanted string, parse func(string) (*semver.Version, error)) (int, error) {
	if exact := slices.Index(versions, wanted); exact >= 0 && wanted != "" {
		return exact, nil
	}
	constraints, err := semver.NewConstraint(cmp.Or(wanted, "*"))
	if err != nil {
		return -1, invalid("version %q is not a version or a semver range", wanted)
	}
	// Semver ignores build metadata, but whoever names a build wants no other.
	build := ""
	if exact, err := parseFullVersion(wanted); err == nil {
		build = exact.Metadata()
	}
	chosen := -1
	var highest *semver.Version
	for i, candidate := range versions {
		version, err := parse(candidate)
		if err != nil || !constraints.Check(version) || (build != "" && version.Metadata() != build) {
			continue
		}
		if highest == nil || compareVersions(version, highest) > 0 {
			chosen, highest = i, version
		}
	}
	return chosen, nil
}

// compareVersions breaks ties, so that the choice does not depend on the order of a list.
func compareVersions(a, b *semver.Version) int {
	if order := a.Compare(b); order != 0 {
		return order
	}
	// Builds are ordered like prereleases, so that +10 comes after +9.
	build := func(v *semver.Version) *semver.Version {
		return semver.New(0, 0, 0, strings.TrimSuffix("0."+v.Metadata(), "."), "")
	}
	return cmp.Or(build(a).Compare(build(b)), strings.Compare(a.Original(), b.Original()))
}

// parseFullVersion wants all three numbers, so that a tag such as 20240131 or 1.2 is not taken for a release.
func parseFullVersion(version string) (*semver.Version, error) {
	if _, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v")); err != nil {
		return nil, err
	}
	return semver.NewVersion(version)
}

func noVersion(subject, wanted string) error {
	if wanted == "" {
		return notFound("%s has no release. To use a prerelease, set version", subject)
	}
	return notFound("%s has no version that matches %q", subject, wanted)
}
