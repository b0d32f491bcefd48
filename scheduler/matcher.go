// Package scheduler decides which clusters get a stack, which of its members, how many replicas, and
// which revision. Its functions are pure: they do no I/O, and the time is passed in.
package scheduler

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// Cluster is what scheduling knows of a joined cluster.
type Cluster struct {
	Name   string
	Labels map[string]string
	// Draining clusters lose every stack at once.
	Draining bool
	// Suspended clusters get no write from any stack.
	Suspended bool
}

// Matcher picks clusters by name or by label. The zero value picks none.
type Matcher struct {
	names    sets.Set[string]
	selector labels.Selector
}

// Everywhere picks every cluster.
func Everywhere() Matcher { return Matcher{selector: labels.Everything()} }

// ByName picks the named clusters.
func ByName(names ...string) Matcher { return Matcher{names: sets.New(names...)} }

// BySelector picks the clusters whose labels match.
func BySelector(selector *metav1.LabelSelector) (Matcher, error) {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return Matcher{}, fmt.Errorf("clusterSelector: %w", err)
	}
	return Matcher{selector: parsed}, nil
}

// ByExpression picks the clusters whose labels match a selector in kubectl's syntax.
func ByExpression(expression string) (Matcher, error) {
	parsed, err := labels.Parse(expression)
	if err != nil {
		return Matcher{}, err
	}
	return Matcher{selector: parsed}, nil
}

// ByPlacement follows KubeFed's rules: a list of clusters wins when present, even if empty; an
// empty selector is everywhere; neither is nowhere.
func ByPlacement(placement *v1alpha1.Placement) (Matcher, error) {
	switch {
	case placement == nil:
		return Matcher{}, nil
	case placement.Clusters != nil:
		matcher := ByName()
		for _, cluster := range placement.Clusters {
			matcher.names.Insert(cluster.Name)
		}
		return matcher, nil
	case placement.ClusterSelector != nil:
		return BySelector(placement.ClusterSelector)
	}
	return Matcher{}, nil
}

// Matches reports whether the matcher picks the cluster.
func (m Matcher) Matches(cluster Cluster) bool {
	if m.selector != nil {
		return m.selector.Matches(labels.Set(cluster.Labels))
	}
	return m.names.Has(cluster.Name)
}

// Names reports whether the matcher lists the cluster by name.
func (m Matcher) Names(cluster string) bool { return m.names.Has(cluster) }

// LabelKeys returns the keys of the labels that Matches reads.
func (m Matcher) LabelKeys() []string {
	if m.selector == nil {
		return nil
	}
	requirements, _ := m.selector.Requirements()
	keys := make([]string, len(requirements))
	for i, requirement := range requirements {
		keys[i] = requirement.Key()
	}
	return keys
}
