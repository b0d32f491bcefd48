package dashboard

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/view/fleet"
	"fedstack.io/fedstack/internal/view/query"
	"fedstack.io/fedstack/internal/view/stackstatus"
)

// These are the states of a dependency that is not on a stack. The hub knows them only from the members that have it.
const (
	stateMet     = "Met"
	stateAwaited = "Awaited"
)

// newDependenciesPage returns the graph between stacks.
func newDependenciesPage(stacks fleet.Stacks, params url.Values) graphView {
	g := newGraph()
	for _, stack := range stacks.Sorted() {
		g.add(stackNode(stacks, stack.Key(), ""))
	}
	for _, stack := range stacks.Sorted() {
		for _, target := range fleet.DependenciesOf(stack) {
			g.add(stackNode(stacks, target, ""))
			g.connect(stackID(target), stackID(stack.Key()), false)
		}
	}
	return g.view(nodeID{}, nil, kindStack, params)
}

func stackID(key types.NamespacedName) nodeID { return nodeID{kindStack, key.String()} }

// stackNode has a stack's state in a cluster. If the stack is not there, it has its overall state.
func stackNode(stacks fleet.Stacks, key types.NamespacedName, cluster string) node {
	result := node{nodeID: stackID(key), Title: key.Name, Subtitle: "stack in " + key.Namespace}
	stack, found := stacks[key]
	if !found {
		result.Message = "This stack does not exist, or is outside the namespaces that are shown."
		return result
	}
	row := fleet.Summarize(stack, nil)
	result.State, result.Severity, result.Message = cmp.Or(string(row.Cause), row.Reason), row.Severity, row.Message
	result.Link = &link{Namespace: key.Namespace, Stack: key.Name}
	if i := slices.IndexFunc(row.Clusters, func(placement fleet.Placement) bool { return placement.Name == cluster }); i >= 0 {
		placement := row.Clusters[i]
		result.State, result.Severity, result.Message = cmp.Or(string(placement.Cause), string(placement.State)), placement.Severity, placement.Message
		result.Link.Cluster = cluster
	}
	return result
}

// placed is a stack in one cluster.
type placed struct {
	stackstatus.Stack
	cluster string
	// binding is empty if the stack has none there.
	binding *v1alpha1.StackBinding
	// objects is by member, and empty while they are not known.
	objects map[string][]query.Object
}

// memberStatuses falls back to the members of the spec, without a state, for a cluster that has not reported.
func (p placed) memberStatuses() []v1alpha1.MemberStatus {
	statuses := slices.Clone(p.binding.Status.Members)
	if p.binding.Status.State == v1alpha1.StateUnreachable {
		statuses = nil
	}
	hasReported := len(statuses) > 0
	for _, member := range p.Spec.Members {
		if !hasReported || p.binding.Spec.Assignment != nil && !bindings.Places(p.binding, member.Name) {
			statuses = append(statuses, v1alpha1.MemberStatus{Name: member.Name})
		}
	}
	return statuses
}

// memberGraph has the members, and what they wait for outside the stack.
func (p placed) memberGraph(stacks fleet.Stacks) *graph {
	g, applied, waitsOutside := newGraph(), sets.New[string](), sets.New[string]()
	statuses := p.memberStatuses()
	for _, status := range statuses {
		g.add(p.memberNode(status))
		if status.Applied {
			applied.Insert(status.Name)
		} else if bindings.WaitsOutside(status) {
			waitsOutside.Insert(status.Name)
		}
	}
	for i := range p.Spec.Members {
		member := &p.Spec.Members[i]
		id := nodeID{kindMember, member.Name}
		// What the whole stack waits for is drawn only before the members that come first.
		stackWide := p.Spec.Dependencies
		if len(member.DependsOn) > 0 {
			stackWide = nil
		}
		for _, edge := range plan.EdgesOf(p.Key(), stackWide, member, nil) {
			target := nodeID{kindMember, edge.To.Member}
			if edge.To.Stack != p.Key() {
				target = stackID(edge.To.Stack)
				if _, drawn := g.index[target]; !drawn {
					g.add(stackNode(stacks, edge.To.Stack, p.cluster))
				}
			}
			g.connect(target, id, false)
		}
		for _, external := range slices.Concat(externalNodes(stackWide), externalNodes(member.Dependencies)) {
			g.add(external)
			switch drawn := &g.nodes[g.index[external.nodeID]]; {
			case applied.Has(member.Name):
				drawn.State, drawn.Severity = stateMet, fleet.SeverityNone
			case waitsOutside.Has(member.Name) && drawn.State == "":
				drawn.State, drawn.Severity = stateAwaited, fleet.SeverityWarning
			}
			g.connect(external.nodeID, id, false)
		}
	}
	p.addInferredEdges(g, statuses)
	return g
}

func (p placed) addInferredEdges(g *graph, statuses []v1alpha1.MemberStatus) {
	memberOf := map[string]string{}
	for member, objects := range p.objects {
		for _, object := range objects {
			memberOf[object.ID] = member
		}
	}
	for _, status := range statuses {
		id := nodeID{kindMember, status.Name}
		if awaited := status.WaitsFor; awaited != nil && awaited.Stack == "" {
			g.connect(nodeID{kindMember, awaited.Member}, id, true)
		}
		for _, object := range p.objects[status.Name] {
			for _, dependency := range object.After {
				g.connect(nodeID{kindMember, memberOf[dependency]}, id, true)
			}
		}
	}
}

func (p placed) memberNode(status v1alpha1.MemberStatus) node {
	result := node{nodeID: nodeID{kindMember, status.Name}, Title: status.Name, Message: status.Message}
	switch objects := p.objects[status.Name]; {
	case len(objects) == 1:
		result.Subtitle = objects[0].Kind
		// fedstackctl create starts each name with the kind, which would leave no room for the rest.
		if strings.HasPrefix(status.Name, strings.ToLower(objects[0].Kind)+"-") {
			result.Title = objects[0].Name
		}
	case len(objects) > 1:
		result.Subtitle, result.Many = text.Count(len(objects), "object"), true
	case p.binding.Spec.Assignment != nil && !bindings.Places(p.binding, status.Name):
		result.Subtitle = "in other clusters"
	}
	return withState(result, status.State, status.Cause.Reason)
}

func withState(n node, state v1alpha1.State, cause v1alpha1.CauseReason) node {
	if state != "" {
		n.State, n.Severity = cmp.Or(string(cause), string(state)), fleet.SeverityOf(state, cause)
	}
	return n
}

// externalNodes returns the dependencies that are not on stacks.
func externalNodes(dependencies *v1alpha1.Dependencies) (nodes []node) {
	add := func(reference v1alpha1.ObjectReference, where string) {
		name := reference.Kind + " " + strings.TrimPrefix(reference.Namespace+"/"+reference.Name, "/") + " " + where
		nodes = append(nodes, node{nodeID: nodeID{kindExternal, name}, Title: reference.Name, Subtitle: reference.Kind + " " + where, Message: name})
	}
	if dependencies == nil {
		return nil
	}
	for _, entry := range dependencies.InTargetCluster {
		add(entry.ObjectReference, "in cluster")
	}
	for _, entry := range dependencies.InKubefedCluster {
		if entry.Kind != v1alpha1.StackKind {
			add(entry.ObjectReference, "on hub")
		}
	}
	return nodes
}

// withAwaited extends a path to what its last member awaits, if that can only be one thing.
func (g *graph) withAwaited(path []nodeID) []nodeID {
	var awaited []nodeID
	for _, edge := range g.edges {
		if from := g.nodes[edge.From]; len(path) > 0 && g.nodes[edge.To].nodeID == path[len(path)-1] && from.State == stateAwaited {
			awaited = append(awaited, from.nodeID)
		}
	}
	if len(awaited) != 1 {
		return path
	}
	return append(path, awaited...)
}

// objectGraph has the objects of one member.
func (p placed) objectGraph(member v1alpha1.MemberStatus) *graph {
	g := newGraph()
	for _, object := range p.objects[member.Name] {
		g.add(objectNode(object, member))
	}
	for _, object := range p.objects[member.Name] {
		for _, dependency := range object.After {
			g.connect(nodeID{kindObject, dependency}, nodeID{kindObject, object.ID}, false)
		}
	}
	return g
}

// objectNode prefers what the member's status says about the object, because that is watched.
func objectNode(object query.Object, member v1alpha1.MemberStatus) node {
	result := node{nodeID: nodeID{kindObject, object.ID}, Title: object.Name, Subtitle: object.Kind, Message: object.Message}
	if object.Hook {
		result.Subtitle += " (hook)"
	}
	if member.State == v1alpha1.StateReady || member.Cause.Object == object.ID {
		result.Message = member.Message
		return withState(result, member.State, member.Cause.Reason)
	}
	return withState(result, object.State, "")
}

// pathAmongObjects leads from an object to the last of its dependencies that is not ready, if it has any.
func (g *graph) pathAmongObjects(start nodeID) (path []nodeID) {
	blockedBy := map[nodeID]nodeID{}
	for _, edge := range slices.Backward(g.edges) {
		if dependency := g.nodes[edge.From]; dependency.State != "" && dependency.Severity != fleet.SeverityNone {
			blockedBy[g.nodes[edge.To].nodeID] = dependency.nodeID
		}
	}
	for id := start; id != (nodeID{}) && len(path) < len(g.nodes); id = blockedBy[id] {
		path = append(path, id)
	}
	if len(path) < 2 {
		return nil
	}
	return path
}
