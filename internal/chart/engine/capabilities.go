package engine

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"fedstack.io/fedstack/internal/chart/protocol"
)

// maxAskedAPIs bounds what is stored with a render. A chart that asks for more counts as asking for all.
const maxAskedAPIs = 256

// capabilities is .Capabilities. It has the fields of Helm's own in the same order, because charts match its printed form.
type capabilities struct {
	KubeVersion common.KubeVersion
	APIVersions versionSet
	// HelmVersion has a type that Helm does not export.
	HelmVersion any
}

// versionSet must be a plain list for range and has, so it records its use in askedAPIs.
type versionSet []string

// askedAPIs belongs to the render that is under way.
var askedAPIs apiQuestions

type apiQuestions struct {
	names map[string]bool
	all   bool
}

// Has reports whether the cluster serves an API.
func (v versionSet) Has(api string) bool {
	const longestAPI = 512
	if len(askedAPIs.names) < maxAskedAPIs && len(api) <= longestAPI {
		askedAPIs.names[api] = true
	} else {
		askedAPIs.all = true
	}
	return slices.Contains(v, api)
}

// MarshalJSON is called by toYaml and toJson.
func (v versionSet) MarshalJSON() ([]byte, error) {
	askedAPIs.all = true
	return json.Marshal([]string(v))
}

func (q apiQuestions) without(apis []string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(q.names)), func(api string) bool { return slices.Contains(apis, api) })
}

// newCapabilities adds the APIs of crds/, which Helm installs before it asks the cluster.
func newCapabilities(release *protocol.Release, crdAPIs []string) (*capabilities, error) {
	defaults := common.DefaultCapabilities
	result := &capabilities{KubeVersion: defaults.KubeVersion, APIVersions: versionSet(slices.Clone(defaults.APIVersions)), HelmVersion: defaults.HelmVersion}
	if release.KubeVersion != "" {
		parsed, err := common.ParseKubeVersion(release.KubeVersion)
		if err != nil {
			return nil, failf("", "the cluster's version is not valid: %v", err)
		}
		result.KubeVersion = common.KubeVersion{
			Version: release.KubeVersion,
			Major:   cmp.Or(release.KubeMajor, parsed.Major),
			Minor:   cmp.Or(release.KubeMinor, parsed.Minor),
		}
	}
	if len(release.APIVersions) > 0 {
		result.APIVersions = release.APIVersions
	}
	for _, api := range crdAPIs {
		if !slices.Contains(result.APIVersions, api) {
			result.APIVersions = append(result.APIVersions, api)
		}
	}
	return result, nil
}

var (
	// harmlessMentionPattern matches comments in templates, and calls of Has.
	harmlessMentionPattern = regexp.MustCompile(`(?s)\{\{-?\s*/\*.*?\*/\s*-?\}\}|\.APIVersions\)*\.Has\b`)
	apiListPattern         = regexp.MustCompile(`[."]APIVersions\b`)
)

func mentionsAPIList(source []byte) bool {
	return apiListPattern.Match(source) && apiListPattern.Match(harmlessMentionPattern.ReplaceAll(source, nil))
}

// mayUseAPIList reads the source, because nothing can record a range over a list. Values count too: tpl runs them.
func (l *loadedChart) mayUseAPIList(c *chart.Chart, values []byte) bool {
	for _, enabled := range withSubcharts(c) {
		sources := slices.Clone(enabled.Templates)
		if i := slices.IndexFunc(enabled.Raw, func(file *common.File) bool { return file.Name == "values.yaml" }); i >= 0 {
			sources = append(sources, enabled.Raw[i])
		}
		for _, file := range sources {
			uses, known := l.usesAPIList[file]
			if !known {
				uses = mentionsAPIList(file.Data)
				l.usesAPIList[file] = uses
			}
			if uses {
				return true
			}
		}
	}
	return mentionsAPIList(values)
}
