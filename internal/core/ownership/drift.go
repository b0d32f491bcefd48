package ownership

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/tree"
)

// Drift is a field that a stack applied and no longer owns, or one that strict drift does not allow.
type Drift struct {
	Path string
	// Pointer names the field as ignoreFields would. It is empty if the field cannot be ignored.
	Pointer string
	// Manager is the manager that owns it now. It is empty if the field was removed.
	Manager string
	// Changed is false if only the ownership is lost, and the value is still the template's.
	Changed bool
}

// Drifts returns the fields of a node that someone has changed or removed since it was applied.
//
// It compares managed fields, not values. The API server takes a field away from its manager when another client
// changes it, but not when defaulting or a webhook does. So telling drift from those needs no schema and no dry run.
func Drifts(node *plan.Node, live *unstructured.Unstructured, owner Claimant) []Drift {
	apply := Apply{Claimant: owner, Node: node, Live: live}
	drifts := slices.Concat(listDrifts(node, live, owner), apply.lostFieldDrifts(), apply.additionDrifts())
	if tree.String(live.Object, "metadata", "labels", v1alpha1.ManagedLabel) != "true" {
		drifts = append(drifts, Drift{Path: ".metadata.labels." + v1alpha1.ManagedLabel, Changed: true})
	}
	slices.SortFunc(drifts, func(a, b Drift) int { return strings.Compare(a.Path, b.Path) })
	return drifts
}

// usualDepth is that of a container's variables in a workload.
const usualDepth = 8

func (a Apply) lostFieldDrifts() (drifts []Drift) {
	desired := a.Node.Object.Object
	for _, pointer := range a.Node.Policy.IgnoredFields {
		desired = pointer.Omit(desired)
	}
	for _, list := range a.Node.Policy.MergedLists {
		desired = tree.ParsePointer(list.Path).Omit(desired)
	}
	search := lostFieldSearch{apply: a, desired: desired}
	root := location{make(fieldpath.Path, 0, usualDepth), make(tree.Pointer, 0, usualDepth)}
	lost := search.find(withoutIdentity(desired), fieldsV1Of(applyEntryOf(a.Live, a.Claimant.FieldManager())), root)
	if len(lost) == 0 {
		return nil
	}
	owners := ownersOf(a.Live, a.Claimant)
	left := a.fieldsLeftToOthers(owners)
	expected, unapplied := a.contentWith(left), StatusOf(a.Live, a.Claimant).Claim.Unapplied
	for _, field := range lost {
		drift := Drift{Path: field.path.String(), Pointer: field.pointer.String(), Manager: owners.managerOf(field.path, field.emptyList)}
		wanted, present := field.pointer.In(expected, nil), field.pointer.In(a.Live.Object, expected)
		containsLeftField := slices.ContainsFunc(left, func(inner leftField) bool {
			return commonPrefixLength(inner.pointer, field.pointer) == len(field.pointer)
		})
		drift.Changed = !isSubset(wanted, present)
		switch {
		case !drift.Changed && (containsLeftField || unapplied):
		case field.emptyList && drift.Manager == "":
			// An empty list that is merged by key has no owner, so it has only drifted if another manager owns it.
		default:
			// Another manager can have taken a map from the stack only by changing it, if just by adding to it.
			drift.Changed = drift.Changed || drift.Manager != "" && !isSubset(present, wanted)
			drifts = append(drifts, drift)
		}
	}
	return drifts
}

func (a Apply) additionDrifts() (drifts []Drift) {
	byKubectl := func(entry tree.Map) bool { return isKubectl(tree.String(entry, "manager")) }
	if !a.Node.Policy.StrictDrift || a.isShared() || !slices.ContainsFunc(managedFields(a.Live), byKubectl) {
		return nil
	}
	edit := NewEdit(a)
	for _, field := range edit.innermost(edit.findAdditions()) {
		if edit.wasAddedWithKubectl(field) {
			drifts = append(drifts, edit.driftOf(field))
		}
	}
	return drifts
}

// Enforces reports whether a change to the field at a JSON pointer would be repaired.
func Enforces(node *plan.Node, field string) bool {
	pointer := tree.ParsePointer(field)
	contains := func(ignored tree.Pointer) bool { return commonPrefixLength(ignored, pointer) == len(ignored) }
	return !slices.ContainsFunc(node.Policy.IgnoredFields, contains) && (node.Policy.StrictDrift || pointer.In(node.Object.Object, nil) != nil)
}

// withoutIdentity leaves out the fields that no manager ever owns.
func withoutIdentity(object tree.Map) tree.Map {
	fields := tree.Without(object, "apiVersion", "kind", "metadata")
	if metadata := tree.Without(tree.Object(object, "metadata"), "name", "namespace"); len(metadata) > 0 {
		fields["metadata"] = metadata
	}
	return fields
}

// lostField is a desired field that the stack does not own.
type lostField struct {
	location
	emptyList bool
}

type lostFieldSearch struct {
	apply   Apply
	desired tree.Map
}

// find walks a desired value along a FieldsV1 tree. A node with no children stands for the whole value, or for its mere
// presence if the value is not atomic.
func (s lostFieldSearch) find(desired any, owned tree.Map, parent location) []lostField {
	var lost []lostField
	descend := func(child any, at location, ownedBelow tree.Map) {
		list, isList := child.([]any)
		fields, _ := child.(tree.Map)
		switch {
		case child == nil:
		case ownedBelow == nil && len(fields) == 0:
			lost = append(lost, lostField{location: at.clone(), emptyList: isList && len(list) == 0})
		case ownedBelow == nil, len(ownedBelow) > 0, s.ownsOnlyPresence(fields, at):
			lost = append(lost, s.find(child, ownedBelow, at)...)
		}
	}
	switch typed := desired.(type) {
	case tree.Map:
		for name, child := range typed {
			descend(child, parent.push(fieldpath.PathElement{FieldName: &name}, name), tree.Object(owned, "f:"+name))
		}
	case []any:
		entries := listEntries(owned)
		for i, item := range typed {
			step, ownedBelow := fieldpath.PathElement{Index: &i}, tree.Map(nil)
			if at := entryIndexFor(entries, item); at >= 0 {
				step, ownedBelow = entries[at].step, entries[at].fields
			}
			descend(item, parent.push(step, strconv.Itoa(i)), ownedBelow)
		}
	}
	return lost
}

// ownsOnlyPresence tells a map of which every field is lost from an atomic one, whose node has no children either.
func (s lostFieldSearch) ownsOnlyPresence(desired tree.Map, at location) bool {
	if len(desired) == 0 {
		return false
	}
	live, _ := at.pointer.In(s.apply.Live.Object, s.desired).(tree.Map)
	if live == nil || isSubset(desired, live) {
		return false
	}
	return len(live) == 0 || !ownersOf(s.apply.Live, s.apply.Claimant).isAtomic(at.path)
}

type listEntry struct {
	step   fieldpath.PathElement
	fields tree.Map
}

func listEntries(owned tree.Map) []listEntry {
	var entries []listEntry
	for key := range owned {
		if step, err := fieldpath.DeserializePathElement(key); err == nil {
			entries = append(entries, listEntry{step: step, fields: tree.Object(owned, key)})
		}
	}
	return entries
}

// entryIndexFor finds the managed entry for a list item, or returns -1. An entry's key may have fields that the item
// leaves to their defaults, such as a port's protocol, so several entries can match. The right one owns the fewest
// fields that the item does not have.
func entryIndexFor(entries []listEntry, item any) int {
	best, fewest := -1, 0
	fields, _ := item.(tree.Map)
	for i, entry := range entries {
		if !matchesItem(entry.step, item) {
			continue
		}
		extra := 0
		for key := range entry.fields {
			if name, isField := strings.CutPrefix(key, "f:"); isField && fields[name] == nil {
				extra++
			}
		}
		if best < 0 || extra < fewest {
			best, fewest = i, extra
		}
	}
	return best
}

// matchesItem reports whether a path element can refer to a list item. Key fields that the item lacks are left to their
// defaults, and match anything but the protocols that are never one.
func matchesItem(step fieldpath.PathElement, item any) bool {
	if step.Value != nil {
		return value.Equals(*step.Value, value.NewValueInterface(item))
	}
	fields, isMap := item.(tree.Map)
	if step.Key == nil || !isMap {
		return false
	}
	return !slices.ContainsFunc(*step.Key, func(key value.Field) bool {
		if fields[key.Name] == nil {
			return key.Name == "protocol" && (key.Value.Unstructured() == "UDP" || key.Value.Unstructured() == "SCTP")
		}
		// Each item is compared with each entry, and the general way allocates.
		if text, isText := fields[key.Name].(string); isText {
			return !key.Value.IsString() || key.Value.AsString() != text
		}
		return !value.Equals(key.Value, value.NewValueInterface(fields[key.Name]))
	})
}

// managerOf returns the other client that owns a field, or an atomic value that contains it. With exactOnly, only one
// that owns the field as a whole counts, and not one that owns some entries of a list.
func (o fieldOwners) managerOf(path fieldpath.Path, exactOnly bool) string {
	for length := len(path); length > 0; length-- {
		for _, entry := range o.others(path[:length]) {
			if length == len(path) && !exactOnly || fieldsBelow(entry.fields, path[:length]).Empty() {
				return entry.manager
			}
		}
		if exactOnly {
			break
		}
	}
	return ""
}
