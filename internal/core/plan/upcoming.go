package plan

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/scheduler"
)

// UpcomingObjects has the objects that a stack is about to desire, as far as they are known. Another stack that
// prunes one of them waits to hand it over instead of deleting it. It is immutable.
type UpcomingObjects struct {
	namespace string
	// placements has, for each known object, the placement of each member that lists it, which may be nil.
	placements map[ID][]*v1alpha1.Placement
	// unreadMembers have a selector or a bundle that has not been read, so their objects are not known.
	unreadMembers []*v1alpha1.Member
	// latest may be nil.
	latest *Revision
}

// UpcomingObjectsOf returns the objects of a stack's latest revision, which may be nil. If specPending is true,
// the spec has not been compiled yet. Its objects are then added too, even if it is invalid, as far as they are
// known without reading any source.
func UpcomingObjectsOf(stack *v1alpha1.FederatedStack, latest *Revision, specPending bool) *UpcomingObjects {
	upcoming := &UpcomingObjects{namespace: stack.Namespace, latest: latest, placements: map[ID][]*v1alpha1.Placement{}}
	if latest != nil {
		for _, member := range latest.members {
			for _, content := range member.contents {
				upcoming.add(latest.assumedID(content), member.Placement)
			}
		}
	}
	if specPending {
		compiled := upcoming.placements
		upcoming.placements = map[ID][]*v1alpha1.Placement{}
		for i := range stack.Spec.Members {
			upcoming.addMember(&stack.Spec.Members[i])
		}
		// Where both have an object, the spec says where it goes.
		maps.Copy(compiled, upcoming.placements)
		upcoming.placements = compiled
	}
	return upcoming
}

func (u *UpcomingObjects) add(id ID, placement *v1alpha1.Placement) {
	u.placements[id] = append(u.placements[id], placement)
}

func (u *UpcomingObjects) addMember(member *v1alpha1.Member) {
	switch {
	case member.Ref != nil:
		u.add(NamedSources(member, u.namespace)[0], member.Placement)
	case member.Template == nil:
		u.unreadMembers = append(u.unreadMembers, member)
	default:
		var template tree.Map
		if utiljson.Unmarshal(member.Template.Raw, &template) != nil {
			return
		}
		for _, item := range tree.Flatten(template) {
			object, _ := item.(tree.Map)
			id := IDOf(&unstructured.Unstructured{Object: object})
			id.Namespace = cmp.Or(id.Namespace, u.namespace)
			u.add(id, member.Placement)
		}
	}
}

// Contains says whether the stack is about to desire an object in a cluster. The caller must have checked that
// the stack itself is placed there.
func (u *UpcomingObjects) Contains(id ID, cluster scheduler.Cluster) Tristate {
	id.Namespace = cmp.Or(id.Namespace, u.namespace)
	if slices.ContainsFunc(u.placements[id], func(placement *v1alpha1.Placement) bool { return mayPlaceMember(placement, cluster) }) {
		return Yes
	}
	for _, member := range u.unreadMembers {
		if mayPlaceMember(member.Placement, cluster) && u.mayContain(member, id) {
			return Unknown
		}
	}
	return No
}

// mayContain reports whether an unread member could have an object. A bundle can have any object, and a selector
// only those of its kind in the stack's namespace.
func (u *UpcomingObjects) mayContain(member *v1alpha1.Member, id ID) bool {
	selector := member.Selector
	return selector == nil || id.Namespace == u.namespace && id.GroupKind == schema.FromAPIVersionAndKind(selector.APIVersion, selector.Kind).GroupKind()
}
