package inputs

import (
	"bytes"
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/internal/core/plan"
)

// gatherOne is for an input with one value. The content is nil if there is nothing new to take.
func (p *producer) gatherOne() (resolution Resolution, content *plan.ValueContent, err error) {
	var all []observation
	p.dependent.Excused = sets.New[string]()
	for _, name := range p.clusterNames() {
		if !p.places(p.Bindings[name]) {
			continue
		}
		seen, err := p.observe(p.Bindings[name], p.recorded == nil)
		if err != nil {
			return resolution, nil, err
		}
		// A consumer that has its value does not stop with a cluster that goes down, unless a revision has to get there first.
		if all = append(all, seen); seen.unreachable && seen.current && p.recorded != nil {
			p.dependent.Excused.Insert(name)
		}
	}
	if resolution.DependencyStatus, err = p.dependent.Evaluate(p.on, p.Target, p.resolver.Hub.Clusters(p.Namespace)); err != nil {
		return resolution, nil, err
	}
	missing := clustersOf(all, func(seen observation) bool { return seen.missing && !seen.unreachable })
	unreachable := clustersOf(all, func(seen observation) bool { return seen.unreachable })
	if resolution.Met {
		content = p.choose(all, &resolution)
	}
	if message := keptMessage("its last value", missing, unreachable); message != "" && (p.recorded != nil || content != nil) {
		resolution.warn(ReasonInputKept, message)
	}
	return resolution, content, nil
}

// choose picks the value among clusters in which the producer is ready, or excused.
func (p *producer) choose(all []observation, into *Resolution) *plan.ValueContent {
	refuse := func(permanent bool, format string, args ...any) *plan.ValueContent {
		into.Met, into.Permanent, into.Message = false, permanent, fmt.Sprintf(format, args...)
		return nil
	}
	var fresh []observation
	for _, seen := range all {
		switch {
		case seen.unreachable:
		case seen.failure != "":
			return refuse(true, "in %s: %s", seen.cluster, seen.failure)
		case seen.value != nil && !seen.missing:
			fresh = append(fresh, seen)
		case !seen.ready:
			return refuse(false, "its stored value in %s cannot be read yet", seen.cluster)
		case p.recorded != nil, seen.value != nil:
		case seen.held && !seen.missing:
			return refuse(false, "its value in %s is that of a revision which has yet to reach this cluster", seen.cluster)
		case !p.offers(p.Bindings[seen.cluster].Spec.Assignment.Revision):
			return refuse(false, "the member has no such output in %s", seen.cluster)
		default:
			return refuse(false, "no value yet in %s", seen.cluster)
		}
	}
	if len(fresh) == 0 && p.recorded == nil {
		// The output has gone missing everywhere, and its last values stand.
		fresh = all
	}
	if len(fresh) == 0 {
		if p.recorded == nil {
			return refuse(false, "not placed in any cluster")
		}
		return nil
	}
	chosen := fresh[0]
	for _, seen := range fresh[1:] {
		if !bytes.Equal(seen.value, chosen.value) {
			return refuse(true, "its values in %s and %s differ: place the member in one cluster, or use scope: AllClusters", chosen.cluster, seen.cluster)
		}
		// A cluster that joins with the same value is no reason for a write.
		if p.recorded != nil && seen.cluster == p.recorded.Sources[0].Cluster {
			chosen.cluster = seen.cluster
		}
		if seen.key != nil {
			chosen.key = seen.key
		}
	}
	if !p.on.AllClusters {
		chosen.cluster = ""
	}
	return &plan.ValueContent{Sources: []plan.ClusterValue{{Cluster: chosen.cluster, Value: chosen.value}}, Key: chosen.key}
}

func clustersOf(all []observation, matches func(observation) bool) (names []string) {
	for _, seen := range all {
		if matches(seen) {
			names = append(names, seen.cluster)
		}
	}
	return names
}
