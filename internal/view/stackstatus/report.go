package stackstatus

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
)

// Report is the state of a stack. Its JSON form is the released output of fedstackctl status.
type Report struct {
	Namespace     string `json:"namespace"`
	Name          string `json:"name"`
	Ready         bool   `json:"ready"`
	Reason        string `json:"reason"`
	Message       string `json:"message,omitempty"`
	Revision      int64  `json:"revision"`
	ReadyClusters string `json:"readyClusters"`
	// Warnings are those of the stack's status.
	Warnings []v1alpha1.Warning `json:"warnings,omitempty"`
	// Groups lists the ready clusters first, so that those that need attention are printed nearest the prompt.
	Groups []Group `json:"groups"`
}

// Group is a set of clusters in which the stack has exactly the same state.
type Group struct {
	Clusters []string       `json:"clusters"`
	State    v1alpha1.State `json:"state"`
	Message  string         `json:"message,omitempty"`
	Revision int64          `json:"revision,omitempty"`
	Members  []Member       `json:"members,omitempty"`
	// Causes are the root causes of the members that are not ready.
	Causes []Cause `json:"causes,omitempty"`
}

// Member is the state of one member in a group of clusters.
type Member struct {
	Name    string         `json:"name"`
	State   v1alpha1.State `json:"state"`
	Message string         `json:"message,omitempty"`
	// After names the members of the same stack that this one depends on.
	After []string `json:"after,omitempty"`
	// Inputs has the values that it takes. Outputs has those that it offers, in a report on one cluster.
	Inputs  []v1alpha1.InputStatus `json:"inputs,omitempty"`
	Outputs []Output               `json:"outputs,omitempty"`
}

// Output is the last value of an output.
type Output struct {
	Name string `json:"name"`
	// Value is not set if the output is sensitive, has an Error, or has never had a value.
	Value     json.RawMessage `json:"value,omitempty"`
	Sensitive bool            `json:"sensitive,omitempty"`
	Missing   bool            `json:"missing,omitempty"`
	Error     string          `json:"error,omitempty"`
}

// NewReport reports on a stack in one cluster, or in all of them if onlyCluster is empty.
func NewReport(stack Stack, onlyCluster string, getStack GetStackFunc) Report {
	ready, _ := ReadyCondition(stack.FederatedStack)
	tracer := NewTracer(getStack)
	tracer.stacks[stack.Key()] = &stack
	return Report{
		Namespace:     stack.Namespace,
		Name:          stack.Name,
		Ready:         ready.Status == metav1.ConditionTrue,
		Reason:        ready.Reason,
		Message:       ready.Message,
		Revision:      stack.Status.Revision,
		ReadyClusters: stack.Status.ReadyClusters,
		Warnings:      stack.Status.Warnings,
		Groups:        readyFirst(groupClusters(stack, onlyCluster, tracer)),
	}
}

// AdditionalCause returns the first root cause that the report's own Message does not cover, and the clusters that it blocks.
// Message summarizes the clusters whose state is the stack's Reason, and looks no further than the stack's own members there.
func (r Report) AdditionalCause() (cause Cause, clusters []string, found bool) {
	for _, group := range r.Groups {
		summarized := string(group.State) == r.Reason
		for _, cause := range group.Causes {
			if !summarized || cause.inOtherStack || cause.Cluster != "" {
				return cause, group.Clusters, true
			}
		}
	}
	return Cause{}, nil, false
}

func groupClusters(stack Stack, onlyCluster string, tracer *Tracer) []Group {
	var groups []Group
	indexByContent := map[string]int{}
	statuses, dependsOn := stack.ClusterStatuses(), dependsOn(stack)
	for _, cluster := range slices.Sorted(maps.Keys(statuses)) {
		if onlyCluster != "" && cluster != onlyCluster {
			continue
		}
		group := Group{State: statuses[cluster].State, Message: statuses[cluster].Message}
		if binding := stack.Bindings[cluster]; binding != nil {
			group.Members = membersOf(binding, dependsOn)
			addValues(group.Members, stack.FederatedStack, binding, onlyCluster != "")
			group.Causes = tracer.rootCauses(binding)
			if binding.Spec.Assignment != nil {
				group.Revision = binding.Spec.Assignment.Number
			}
		}
		content := fmt.Sprintf("%+v", group)
		index, found := indexByContent[content]
		if !found {
			index = len(groups)
			indexByContent[content] = index
			groups = append(groups, group)
		}
		groups[index].Clusters = append(groups[index].Clusters, cluster)
	}
	return groups
}

// readyFirst never returns nil, so that a report without clusters has an empty list in JSON.
func readyFirst(groups []Group) []Group {
	ready, others := []Group{}, []Group{}
	for _, group := range groups {
		if group.State == v1alpha1.StateReady {
			ready = append(ready, group)
		} else {
			others = append(others, group)
		}
	}
	return append(ready, others...)
}

// dependsOn returns, by member, the members of the same stack that its spec depends on.
func dependsOn(stack Stack) map[string][]string {
	byMember := map[string][]string{}
	for _, member := range stack.Spec.Members {
		for _, edge := range plan.EdgesOf(stack.Key(), nil, &v1alpha1.Member{DependsOn: member.DependsOn, Inputs: member.Inputs}, nil) {
			if edge.To.Stack == edge.From.Stack && !slices.Contains(byMember[member.Name], edge.To.Member) {
				byMember[member.Name] = append(byMember[member.Name], edge.To.Member)
			}
		}
	}
	return byMember
}

func membersOf(binding *v1alpha1.StackBinding, dependsOn map[string][]string) []Member {
	placed := sets.New[string]()
	for _, status := range binding.Status.Members {
		placed.Insert(status.Name)
	}
	members := make([]Member, len(binding.Status.Members))
	for i, status := range binding.Status.Members {
		after := slices.Clone(dependsOn[status.Name])
		// An inferred dependency is not in the spec, so it shows only while the member waits for it.
		if awaited := status.WaitsFor; awaited != nil && awaited.Stack == "" && !slices.Contains(after, awaited.Member) {
			after = append(after, awaited.Member)
		}
		after = slices.DeleteFunc(after, func(name string) bool { return !placed.Has(name) })
		members[i] = Member{Name: status.Name, State: status.State, Message: status.Message, After: after}
	}
	return members
}
