package diff

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/syncer"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/view/mask"
)

// maxAfterPerGroup keeps N objects that wait for a member of M from having N×M entries between them.
const maxAfterPerGroup = 16

// Object is one object of a stack in one cluster, without its content.
type Object struct {
	// ID is the object's name in messages, such as "Deployment shop/web".
	ID         string `json:"id"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	Member     string `json:"member"`
	// State is empty if the cluster cannot be reached. An object waits for as long as any of its dependencies does.
	State   v1alpha1.State `json:"state,omitempty"`
	Message string         `json:"message,omitempty"`
	Hook    bool           `json:"hook,omitempty"`
	// Sensitive is true if a chart may have copied a secret value into the object.
	Sensitive bool `json:"sensitive,omitempty"`
	// After has the IDs of the stack's objects that this one depends on directly, by declaration or by inference. They
	// may be another member's. A whole member or sync wave is represented by at most 16 of its objects, of which those
	// that are not ready come first.
	After []string `json:"after,omitempty"`
}

// Objects returns the objects of the revision that a cluster is assigned, in dependency order. member is empty for all
// members. A chart that has yet to be rendered has the objects that it is likely to get. The list is never nil.
func (h Hub) Objects(ctx context.Context, stack *v1alpha1.FederatedStack, cluster, member string) (objects []Object, err error) {
	err = h.withPlacement(ctx, stack, cluster, func(ctx context.Context, p placement) error {
		if p.binding.Spec.Assignment == nil {
			return notPlaced(cluster)
		}
		current, states, err := p.inspect(ctx)
		if err != nil {
			return fmt.Errorf("cluster %s: %w", cluster, err)
		}
		if err := checkMember(current, member); err != nil {
			return fmt.Errorf("cluster %s: %w", cluster, err)
		}
		objects = describeObjects(current, states, member)
		return nil
	})
	return objects, err
}

// inspect returns no states for a cluster that cannot be reached.
func (p placement) inspect(ctx context.Context) (*plan.Plan, map[plan.ID]decide.ObjectState, error) {
	if p.connection == nil {
		current, err := p.plan(ctx)
		return current, nil, err
	}
	current, states, err := syncer.Inspect(ctx, p.hub.Timers, p.connection, syncKey(p.source.stack, p.record.Name), liveSource{p.source})
	if err == nil {
		addReportedStates(states, current, p.binding)
	}
	return current, states, err
}

// addReportedStates adds what only the syncer knows, and has put in the binding's status: that a write or a render fails.
func addReportedStates(states map[plan.ID]decide.ObjectState, of *plan.Plan, binding *v1alpha1.StackBinding) {
	var reported []v1alpha1.MemberStatus
	switch {
	case len(of.RenderErrors) > 0:
		reported = decide.RenderErrorReport(of).Members
	case bindings.StatusIsCurrent(binding):
		reported = binding.Status.Members
	}
	members := make(map[string]v1alpha1.MemberStatus, len(reported))
	for _, member := range reported {
		members[member.Name] = member
	}
	for _, node := range of.Desired {
		member, observed := members[node.Member], states[node.ID].State
		isSubject := observed == "" || node.Policy.Placeholder || strings.HasPrefix(member.Message, node.ID.String()+" ")
		if isSubject && observed != v1alpha1.StateReady && member.State != "" && member.State != v1alpha1.StateReady {
			states[node.ID] = decide.ObjectState{State: member.State, Message: member.Message}
		}
	}
}

func describeObjects(of *plan.Plan, states map[plan.ID]decide.ObjectState, onlyMember string) []Object {
	objects, order := []Object{}, newOrder(of, states)
	for _, node := range of.Desired {
		if node.Member == plan.ProtectionMember || onlyMember != "" && node.Member != onlyMember {
			continue
		}
		objects = append(objects, Object{
			ID: node.ID.String(), APIVersion: node.Object.GetAPIVersion(), Kind: node.ID.Kind, Namespace: node.ID.Namespace, Name: node.ID.Name,
			Member: node.Member, State: states[node.ID].State, Message: states[node.ID].Message,
			Hook: node.Hook != nil, Sensitive: node.Policy.Sensitive, After: order.after(node),
		})
	}
	return objects
}

// order turns a plan's dependencies on members and sync waves into dependencies on objects.
type order struct {
	members map[string]*plan.Member
	// ofMember and ofWave have the objects that represent each.
	ofMember map[string][]string
	ofWave   map[plan.SyncWave][]string
}

func newOrder(of *plan.Plan, states map[plan.ID]decide.ObjectState) order {
	o := order{members: map[string]*plan.Member{}, ofMember: map[string][]string{}, ofWave: map[plan.SyncWave][]string{}}
	for _, member := range of.Members {
		o.members[member.Name] = member
	}
	add := func(ids []string, node *plan.Node) []string {
		if len(ids) == maxAfterPerGroup {
			return ids
		}
		return append(ids, node.ID.String())
	}
	for _, ready := range []bool{false, true} {
		for _, node := range of.Desired {
			if (states[node.ID].State == v1alpha1.StateReady) == ready && node.Member != plan.ProtectionMember {
				o.ofMember[node.Member], o.ofWave[node.SyncWave()] = add(o.ofMember[node.Member], node), add(o.ofWave[node.SyncWave()], node)
			}
		}
	}
	return o
}

func (o order) after(node *plan.Node) []string {
	return o.targetsOf(slices.Concat(o.members[node.Member].Dependencies, node.Dependencies))
}

func (o order) targetsOf(dependencies []plan.Dependency) []string {
	targets := sets.New[string]()
	for _, on := range dependencies {
		switch {
		case on.Location != plan.InStack:
		case on.Member != "":
			targets.Insert(o.representMember(on.Member)...)
		case on.OnWave:
			targets.Insert(o.ofWave[on.SyncWave()]...)
		default:
			targets.Insert(on.Target.String())
		}
	}
	return sets.List(targets)
}

// representMember looks through a member that has no objects, which still passes the order on.
func (o order) representMember(name string) []string {
	if _, known := o.ofMember[name]; !known {
		o.ofMember[name] = o.targetsOf(o.members[name].Dependencies)
	}
	return o.ofMember[name]
}

// Manifest returns the masked YAML of one of the objects that Objects lists. If several have the ID, as the hooks of a
// chart may, it has a document for each.
func (h Hub) Manifest(ctx context.Context, stack *v1alpha1.FederatedStack, cluster, id string) (manifest string, err error) {
	err = h.withPlacement(ctx, stack, cluster, func(ctx context.Context, p placement) error {
		if p.binding.Spec.Assignment == nil {
			return notPlaced(cluster)
		}
		current, planErr := p.plan(ctx)
		if planErr != nil {
			return fmt.Errorf("cluster %s: %w", cluster, planErr)
		}
		withheld, err := p.source.withheldMembers(cluster)
		if err != nil {
			return err
		}
		var objects []mask.Object
		for _, node := range current.Desired {
			switch {
			case node.ID.String() != id:
			case withheld[node.Member] != "":
				return fmt.Errorf("member %s is not shown: %s", node.Member, withheld[node.Member])
			case node.Policy.Placeholder:
				return fmt.Errorf("%s has no content yet: the chart of member %s has not been rendered for cluster %s", id, node.Member, cluster)
			default:
				objects = append(objects, versionsToApply(node)...)
			}
		}
		if len(objects) == 0 {
			return fmt.Errorf("cluster %s gets no %s from this stack", cluster, id)
		}
		objects, _ = h.masked(ctx, p.connection, current, objects)
		documents := make([]string, len(objects))
		for i, object := range objects {
			documents[i] = strings.Join(linesOf(object.After), "")
		}
		manifest = strings.Join(documents, "---\n")
		return nil
	})
	return manifest, err
}
