package dashboard

import (
	"cmp"
	"net/url"
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/view/fleet"
	"fedstack.io/fedstack/internal/view/query"
	"fedstack.io/fedstack/internal/view/stackstatus"
)

const (
	maxValues = 100
	// maxSteps is how many steps of a path are named. The first and the last always are.
	maxSteps = 6
)

// stackHeader is at the top of each page of a stack. Its clusters have the most severe first.
type stackHeader struct {
	fleet.Stack
	Shown   shown    `json:"shown"`
	Actions []action `json:"actions"`
}

// newStackHeader leaves out the actions, which depend on the cluster that a page shows.
func newStackHeader(stack stackstatus.Stack) stackHeader {
	return stackHeader{Stack: problemsFirst(fleet.Summarize(stack, nil)), Shown: shownOf(stack.FederatedStack)}
}

func problemsFirst(row fleet.Stack) fleet.Stack {
	slices.SortStableFunc(row.Clusters, func(a, b fleet.Placement) int { return a.Severity.Compare(b.Severity) })
	return row
}

// stackPage shows a stack in one cluster.
type stackPage struct {
	Header stackHeader `json:"header"`
	// Cluster is the one that was asked for, or else the one that most needs attention. It is nil if there is none.
	Cluster *fleet.Placement `json:"cluster"`
	Blocker *blocker         `json:"blocker,omitempty"`
	Graph   graphView        `json:"graph"`
	// WithinMember is true if Graph has the objects of the selected member, and not the members.
	WithinMember bool               `json:"withinMember,omitempty"`
	Selected     *selection         `json:"selected,omitempty"`
	Warnings     []v1alpha1.Warning `json:"warnings"`
	Values       excerpt[value]     `json:"values"`
	// ObjectsError says why the members' objects are not known.
	ObjectsError string `json:"objectsError,omitempty"`
}

// blocker is the root cause in the cluster, and the way to it.
type blocker struct {
	// Steps starts with what waits. Skipped counts those that are left out after the first.
	Steps    []link             `json:"steps"`
	Skipped  int                `json:"skipped,omitempty"`
	Severity fleet.Severity     `json:"severity"`
	Reason   string             `json:"reason"`
	Message  string             `json:"message"`
	Remedy   stackstatus.Remedy `json:"remedy"`
}

// selection is a member, and one of its objects if that was asked for or is the obvious one.
type selection struct {
	Member  node          `json:"member"`
	Object  *node         `json:"object,omitempty"`
	Objects excerpt[node] `json:"objects"`
	// Loading is true while the objects are not known yet.
	Loading bool `json:"loading,omitempty"`
}

// value is an input or an output, in words.
type value struct {
	Member string `json:"member"`
	Text   string `json:"text"`
}

// newStackPage reads the parameters cluster, member, object, and view, which is "objects" for the graph within the member.
func newStackPage(stacks fleet.Stacks, stack stackstatus.Stack, params url.Values, objectsIn func(cluster string) loaded[[]query.Object]) stackPage {
	page := stackPage{Header: newStackHeader(stack), Warnings: append([]v1alpha1.Warning{}, stack.Status.Warnings...)}
	here := placed{Stack: stack, binding: &v1alpha1.StackBinding{}, objects: map[string][]query.Object{}}
	if placements := page.Header.Clusters; len(placements) > 0 {
		page.Cluster = &placements[max(0, slices.IndexFunc(placements, func(each fleet.Placement) bool { return each.Name == params.Get("cluster") }))]
		here.cluster, here.binding = page.Cluster.Name, cmp.Or(stack.Bindings[page.Cluster.Name], here.binding)
	}
	page.Header.Actions, page.Values = actionsFor(stack, here.cluster), here.values()
	objects := objectsIn(here.cluster)
	for _, object := range objects.value {
		here.objects[object.Member] = append(here.objects[object.Member], object)
	}
	if objects.err != nil {
		page.ObjectsError = objects.err.Error()
	}

	var path []nodeID
	name := params.Get("member")
	if trace, blocked := blockingTrace(stacks, stack, page.Cluster, name); blocked {
		page.Blocker, path = blockerOf(trace), here.nodesOn(trace)
	}
	// Without a choice, the page opens at the last member on the way to the root cause.
	for _, id := range slices.Backward(path) {
		if name == "" && id.Kind == kindMember {
			name = id.Name
		}
	}
	statuses, members := here.memberStatuses(), here.memberGraph(stacks)
	if len(statuses) == 1 {
		name = statuses[0].Name
	}
	if i := slices.IndexFunc(statuses, func(status v1alpha1.MemberStatus) bool { return status.Name == name }); i >= 0 {
		page.Selected = here.selectionOf(statuses[i], params.Get("object"))
		page.Selected.Loading = !objects.done
		// A stack that is just one chart or bundle has nothing else to draw.
		page.WithinMember = params.Get("view") == "objects" || len(members.nodes) == 1 && page.Selected.Member.Many
		if page.WithinMember {
			selected, within := cmp.Or(page.Selected.Object, &node{}).nodeID, here.objectGraph(statuses[i])
			page.Graph = within.view(selected, within.pathAmongObjects(selected), kindObject, params)
			return page
		}
	}
	page.Graph = members.view(nodeID{kindMember, name}, members.withAwaited(path), kindMember, params)
	return page
}

// blockingTrace prefers a trace through a member, then the most severe, and then the longest.
func blockingTrace(stacks fleet.Stacks, stack stackstatus.Stack, placement *fleet.Placement, member string) (stackstatus.Trace, bool) {
	if placement == nil || placement.State == v1alpha1.StatePending {
		return stackstatus.TraceStack(stack.FederatedStack), true
	}
	traces := fleet.TracesIn(stackstatus.NewTracer(stacks.Get), stack, *placement)
	through := slices.DeleteFunc(slices.Clone(traces), func(trace stackstatus.Trace) bool {
		return !slices.Contains(trace.Steps, stackstatus.Position{Stack: stack.Key(), Cluster: placement.Name, Member: member})
	})
	if len(through) > 0 {
		traces = through
	}
	if len(traces) == 0 {
		return stackstatus.Trace{}, false
	}
	return slices.MinFunc(traces, func(a, b stackstatus.Trace) int {
		return cmp.Or(fleet.SeverityOf(a.State, a.Cause.Reason).Compare(fleet.SeverityOf(b.State, b.Cause.Reason)), len(b.Steps)-len(a.Steps))
	}), true
}

func blockerOf(trace stackstatus.Trace) *blocker {
	result := &blocker{
		Skipped: max(0, len(trace.Steps)-maxSteps), Severity: fleet.SeverityOf(trace.State, trace.Cause.Reason),
		Reason: cmp.Or(string(trace.Cause.Reason), string(trace.State)), Message: trace.Message, Remedy: trace.Remedy(),
	}
	for _, step := range slices.Concat(trace.Steps[:1], trace.Steps[1+result.Skipped:]) {
		result.Steps = append(result.Steps, link{Namespace: step.Stack.Namespace, Stack: step.Stack.Name, Cluster: step.Cluster, Member: step.Member})
	}
	return result
}

// nodesOn returns the part of a trace that the graph of members has.
func (p placed) nodesOn(trace stackstatus.Trace) (path []nodeID) {
	for _, step := range trace.Steps {
		if step.Stack != p.Key() {
			return append(path, stackID(step.Stack))
		}
		if step.Member != bindings.WholeStack {
			path = append(path, nodeID{kindMember, step.Member})
		}
	}
	return path
}

func (p placed) selectionOf(member v1alpha1.MemberStatus, objectID string) *selection {
	selected := &selection{Member: p.memberNode(member)}
	var nodes []node
	for _, object := range p.objects[member.Name] {
		nodes = append(nodes, objectNode(object, member))
		if object.ID == cmp.Or(objectID, member.Cause.Object) || len(p.objects[member.Name]) == 1 {
			selected.Object = new(nodes[len(nodes)-1])
		}
	}
	slices.SortStableFunc(nodes, func(a, b node) int { return a.Severity.Compare(b.Severity) })
	selected.Objects = firstOf(nodes, maxListed)
	return selected
}

func (p placed) values() excerpt[value] {
	var values []value
	for _, member := range stackstatus.ValuesIn(p.Stack, p.binding) {
		for _, line := range member.Values() {
			values = append(values, value{member.Name, line})
		}
	}
	return firstOf(values, maxValues)
}
