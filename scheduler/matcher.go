package scheduler

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// Cluster is what the scheduler needs to know about a joined cluster.
type Cluster struct {
	Name   string
	Labels map[string]string
	// Draining is true if all stacks are removed from the cluster, with no removal delay.
	Draining bool
	// Suspended is true if no stack may write to the cluster.
	Suspended bool
	// Maintenance affects only divided replicas.
	Maintenance Maintenance
}

// Maintenance says how far a cluster has been taken out of service.
type Maintenance int

const (
	// InService clusters get their share of replicas.
	InService Maintenance = iota
	// Cordoned clusters get no more replicas than they run.
	Cordoned
	// Drained clusters are cordoned, and also give up every replica that another cluster has room for.
	Drained
)

// Matcher selects clusters by name or by label. The zero value selects none.
type Matcher struct {
	names    sets.Set[string]
	selector labels.Selector
}

// Everywhere selects every cluster.
func Everywhere() Matcher { return Matcher{selector: labels.Everything()} }

// ByName selects the named clusters.
func ByName(names ...string) Matcher { return Matcher{names: sets.New(names...)} }

// BySelector selects the clusters whose labels match.
func BySelector(selector *metav1.LabelSelector) (Matcher, error) {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return Matcher{}, fmt.Errorf("clusterSelector: %w", err)
	}
	return Matcher{selector: parsed}, nil
}

// ByExpression selects the clusters whose labels match a selector in kubectl's syntax.
func ByExpression(expression string) (Matcher, error) {
	parsed, err := labels.Parse(expression)
	if err != nil {
		return Matcher{}, err
	}
	return Matcher{selector: parsed}, nil
}

// ByPlacement selects clusters by KubeFed's rules. A list of clusters takes precedence over the selector, even if
// it is empty. An empty selector selects all clusters, and a placement with neither selects none.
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

// Matches reports whether the matcher selects the cluster.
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
