package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	helmengine "helm.sh/helm/v4/pkg/engine"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"fedstack.io/fedstack/internal/chart/protocol"
	"fedstack.io/fedstack/internal/util/tree"
)

// askFunc returns what a lookup found as JSON, or nothing.
type askFunc func(protocol.Lookup) ([]byte, error)

var errTooManyLookups = fmt.Errorf("the chart made more than the limit of %d lookups", protocol.MaxLookups)

// render takes the steps of helm install, in its order.
func (l *loadedChart) render(release *protocol.Release, ask askFunc) (*protocol.Result, error) {
	c := copyChart(l.pristine)
	values, err := l.renderValues(c, release)
	if err != nil {
		return nil, err
	}
	crds, err := l.crdsOf(c)
	if err != nil {
		return nil, err
	}
	cluster, err := newCapabilities(release, crds.apis)
	if err != nil {
		return nil, err
	}
	if constraint := c.Metadata.KubeVersion; constraint != "" && release.KubeVersion != "" && !chartutil.IsCompatibleRange(constraint, release.KubeVersion) {
		return nil, failf(c.Name()+"/Chart.yaml", "the chart requires kubeVersion %s, and the cluster runs %s", constraint, release.KubeVersion)
	}
	values["Capabilities"] = cluster
	if release.KubeVersion != "" {
		ask = crds.answerUnserved(release.APIVersions, ask)
	}
	askedAPIs = apiQuestions{names: map[string]bool{}}
	engine := helmengine.Engine{CustomTemplateFuncs: template.FuncMap{"lookup": lookupFunction(ask)}}
	files, err := engine.RenderWithContext(context.Background(), c, values)
	if err != nil {
		return nil, templateFailure(err, c)
	}
	objects, err := l.parseOutput(files, crds.objects)
	if err != nil {
		return nil, err
	}
	return &protocol.Result{
		Objects:     objects,
		CRDs:        crds.objects,
		AskedAPIs:   askedAPIs.without(crds.apis),
		AsksAllAPIs: askedAPIs.all || l.mayUseAPIList(c, release.Values),
	}, nil
}

// renderValues removes the subcharts that the release's values disable, and returns the top scope of the templates.
func (l *loadedChart) renderValues(c *chart.Chart, release *protocol.Release) (common.Values, error) {
	options := common.ReleaseOptions{
		Name:      cmp.Or(release.Name, c.Name()),
		Namespace: release.Namespace,
		Revision:  release.Revision,
		IsInstall: !release.Upgrade,
		IsUpgrade: release.Upgrade,
	}
	if chartutil.ValidateReleaseName(options.Name) != nil {
		return nil, failf("", "the release name %q is not a DNS name of at most 53 characters", options.Name)
	}
	// As with helm -f, every number becomes a float64.
	given := tree.Map{}
	if len(release.Values) > 0 && json.Unmarshal(release.Values, &given) != nil {
		return nil, failf("", "the values are not a JSON object")
	}
	if err := chartutil.ProcessDependencies(c, given); err != nil {
		return nil, mergeFailure(err)
	}
	// Helm's validation would follow a $ref to a file or a URL.
	const skipSchemas = true
	top, err := commonutil.ToRenderValuesWithSchemaValidation(c, given, options, nil, skipSchemas)
	if err != nil {
		return nil, mergeFailure(err)
	}
	merged, _ := top["Values"].(common.Values)
	return top, l.validate(c, merged)
}

func mergeFailure(err error) error {
	const summary = "the values of a subchart must be a map"
	return &protocol.Failure{Message: fmt.Sprintf("%s: %v", summary, err), SafeMessage: summary}
}

func lookupFunction(ask askFunc) func(apiVersion, kind, namespace, name string) (tree.Map, error) {
	calls := 0
	return func(apiVersion, kind, namespace, name string) (tree.Map, error) {
		calls++
		if calls > protocol.MaxLookups {
			return nil, errTooManyLookups
		}
		found := tree.Map{}
		content, err := ask(protocol.Lookup{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name})
		if err != nil || len(content) == 0 {
			return found, err
		}
		// As with Helm's client, whole numbers become int64.
		err = utiljson.Unmarshal(content, &found)
		return found, err
	}
}
