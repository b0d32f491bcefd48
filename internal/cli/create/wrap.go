package create

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/kube/manifest"
	"fedstack.io/fedstack/internal/util/text"
)

// targetNamespaceAnnotation on a stack remembers Options.TargetNamespace, so that leaving it out moves no object.
const targetNamespaceAnnotation = "fedstack.io/target-namespace"

// Options are the optional inputs of WrapWith.
type Options struct {
	// Bundles are those that the hub has for the stack, from ListBundles.
	Bundles []*unstructured.Unstructured
	Base    *Base
	// TargetNamespace is for the objects that have no namespace. It defaults to that of the last run.
	TargetNamespace string
	// Chart becomes a member. With it, the documents may be empty.
	Chart *Chart
	// ChangeCause is for the revision that the result makes. It defaults to that of the base.
	ChangeCause string
}

// Result is a stack and the bundles that it refers to.
type Result struct {
	Stack   *v1alpha1.FederatedStack
	Bundles []*unstructured.Unstructured
	// ObjectCount is how many objects the input has.
	ObjectCount int
	// ChartMember names the member that has the chart of the options, if any.
	ChartMember string
	Warnings    []string
	// KeepsPhaseEdges is true if the stack is left as an earlier release made it, with dependsOn for the order of hooks.
	KeepsPhaseEdges bool

	// existing and existingBundles are what the result was made from.
	existing        *v1alpha1.FederatedStack
	existingBundles bundlesByID
	// byMember has the same objects as Bundles.
	byMember []*memberBundles
}

// Wrap returns a copy of a new or existing stack whose objects are those of the documents. Everything else is kept: its
// other fields, its members that have a source of their own, and the settings of each member that still has an object.
func Wrap(existing *v1alpha1.FederatedStack, documents []manifest.Document) (Result, error) {
	return WrapWith(existing, documents, Options{})
}

// WrapWith is Wrap with options.
func WrapWith(existing *v1alpha1.FederatedStack, documents []manifest.Document, options Options) (Result, error) {
	stack, record := existing.DeepCopy(), baseRecordOf(existing)
	// The cause of the last change is not that of this one.
	delete(stack.Annotations, v1alpha1.ChangeCauseAnnotation)
	if options.Base != nil {
		record = options.Base.mergeStack(stack)
	}
	if options.ChangeCause != "" {
		hubclient.SetAnnotation(stack, v1alpha1.ChangeCauseAnnotation, options.ChangeCause)
	}
	if len(documents) == 0 && options.Chart == nil {
		return Result{}, ErrNoObjects
	}
	objects, err := readObjects(documents, stack.Namespace, rememberTargetNamespace(stack, options.TargetNamespace))
	if err != nil {
		return Result{}, err
	}
	result := Result{Stack: stack, ObjectCount: len(objects), existing: existing, existingBundles: indexBundles(options.Bundles)}
	if options.Chart != nil {
		if err := result.setChart(options); err != nil {
			return Result{}, err
		}
	}

	previous := result.replaceableMembers(record)
	if len(documents) == 0 {
		previous = slices.DeleteFunc(previous, func(member *previousMember) bool { return !result.isReplacedByChart(member) })
	}
	matched := matchObjects(objects, previous, stack.Namespace)
	untouched, err := untouchedMembers(stack, previous, objects, matched)
	if err != nil {
		return Result{}, err
	}
	drafts := draftMembers(objects, matched, previous, untouched)
	var baseNames map[string]string
	if options.Base != nil {
		if baseNames, err = options.Base.resolveNames(drafts, untouched); err != nil {
			return Result{}, err
		}
	}
	drafts.finish(objects)

	ids := result.objectIDs(objects, untouched)
	stack.Spec.Members = slices.DeleteFunc(stack.Spec.Members, func(member v1alpha1.Member) bool { return !untouched.Has(member.Name) })
	for _, draft := range drafts.all {
		if err := result.addMember(draft); err != nil {
			return Result{}, err
		}
	}
	result.dropPhaseEdges(previous, objects, options.Base != nil)
	result.forgetRemovedMembers(drafts)
	record.keepOnly(stack.Spec.Members, untouched)
	if options.Base != nil {
		if err := options.Base.mergeMembers(stack.Spec.Members, baseNames, record); err != nil {
			return Result{}, err
		}
	}
	if options.Chart != nil {
		result.setOwnership(options.Chart.Adopt)
	}
	record.saveTo(stack)
	newHashedNames(ids, matched.predecessors, options.Base != nil).updateSpec(&stack.Spec)
	return result, nil
}

// rememberTargetNamespace returns the namespace to give objects that have none. It is empty for the stack's own.
func rememberTargetNamespace(stack *v1alpha1.FederatedStack, namespace string) string {
	namespace = cmp.Or(namespace, stack.Annotations[targetNamespaceAnnotation])
	if namespace == stack.Namespace {
		namespace = ""
	}
	hubclient.SetAnnotation(stack, targetNamespaceAnnotation, namespace)
	return namespace
}

// replaceableMembers returns the members that have a form that Wrap writes, or whose source the base no longer gives.
func (r *Result) replaceableMembers(record baseRecord) (previous []*previousMember) {
	for _, member := range r.Stack.Spec.Members {
		if member.Template != nil || !hasSource(&member) || hasGeneratedBundle(r.Stack.Name, &member) {
			previous = append(previous, &previousMember{
				Member:   member,
				objects:  objectsOf(&member, r.Stack.Namespace, r.existingBundles),
				fromBase: member.Template != nil && slices.Contains(record.Members[member.Name], "template"),
			})
		}
	}
	return previous
}

// untouchedMembers returns the names of the members whose objects do not come from the input.
func untouchedMembers(stack *v1alpha1.FederatedStack, previous []*previousMember, objects []*inputObject, matched matching) (sets.Set[string], error) {
	untouched, inputCount := namesOf(stack.Spec.Members), map[string]int{}
	for _, object := range objects {
		for _, name := range matched.members[object.identity] {
			inputCount[name]++
		}
	}
	for _, member := range previous {
		switch count := inputCount[member.Name]; {
		case !member.fromBase, count > 0 && count >= len(member.objects):
			untouched.Delete(member.Name)
		case count > 0:
			return nil, fmt.Errorf("member %s of the base has some objects that are also in the input: remove them from one of the two", member.Name)
		}
	}
	return untouched, nil
}

func namesOf(members []v1alpha1.Member) sets.Set[string] {
	names := make(sets.Set[string], len(members))
	for _, member := range members {
		names.Insert(member.Name)
	}
	return names
}

// objectIDs returns the objects of the input, and those of other members that can be told from the stack.
func (r *Result) objectIDs(objects []*inputObject, untouched sets.Set[string]) sets.Set[plan.ID] {
	ids := sets.New[plan.ID]()
	for _, object := range objects {
		ids.Insert(object.id)
	}
	for _, member := range r.Stack.Spec.Members {
		if !untouched.Has(member.Name) {
			continue
		}
		if member.Ref != nil {
			ids.Insert(plan.NamedSources(&member, r.Stack.Namespace)...)
		}
		for _, object := range objectsOf(&member, r.Stack.Namespace, nil) {
			ids.Insert(identityOf(object, r.Stack.Namespace).id)
		}
	}
	return ids
}

func (r *Result) addMember(draft *memberDraft) error {
	member := draft.settings
	member.Name, member.Template, member.Bundle = draft.name, nil, nil
	if draft.bundled {
		objects, err := buildBundles(r.Stack, draft)
		if err != nil {
			return err
		}
		bundles := nameBundles(objects, r.existingBundleOf(draft.name), r.existingBundles)
		member.Bundle = bundles.reference
		r.Bundles, r.byMember = append(r.Bundles, objects...), append(r.byMember, bundles)
	} else {
		member.Template = templateOf(draft.objects)
	}
	r.Stack.Spec.Members = append(r.Stack.Spec.Members, member)
	return nil
}

func (r *Result) existingBundleOf(name string) *v1alpha1.Bundle {
	for _, member := range r.existing.Spec.Members {
		if member.Name == name {
			return generatedBundleOf(r.existing.Name, &member)
		}
	}
	return nil
}

func templateOf(objects []*inputObject) *runtime.RawExtension {
	if len(objects) == 1 {
		return &runtime.RawExtension{Raw: objects[0].json}
	}
	items := make([][]byte, len(objects))
	for i, object := range objects {
		items[i] = object.json
	}
	return &runtime.RawExtension{Raw: fmt.Appendf(nil, `{"apiVersion":"v1","items":[%s],"kind":"List"}`, bytes.Join(items, []byte(",")))}
}

// forgetRemovedMembers updates every dependsOn, and warns of each member that is removed and of what goes with it.
func (r *Result) forgetRemovedMembers(drafts *draftSet) {
	members := r.Stack.Spec.Members
	removed, dependents := namesOf(r.existing.Spec.Members).Difference(namesOf(members)), map[string][]string{}
	for i := range members {
		member := &members[i]
		for _, draft := range drafts.all {
			if draft.splitFrom != "" && slices.Contains(member.DependsOn, draft.splitFrom) {
				member.DependsOn = append(member.DependsOn, draft.name)
			}
		}
		member.DependsOn = slices.DeleteFunc(member.DependsOn, func(name string) bool {
			dependents[name] = append(dependents[name], member.Name)
			return removed.Has(name)
		})
		if len(member.DependsOn) == 0 {
			member.DependsOn = nil
		}
	}
	for _, member := range r.existing.Spec.Members {
		if !removed.Has(member.Name) {
			continue
		}
		message := fmt.Sprintf("member %s is removed from the stack, because no object of the input belongs to it", member.Name)
		if settings := settingsOf(member); len(settings) > 0 {
			message += "; its settings are lost: " + strings.Join(settings.names(), ", ")
		}
		if names := dependents[member.Name]; len(names) > 0 {
			message += "; it is dropped from the dependsOn of " + text.List(names)
		}
		r.Warnings = append(r.Warnings, message)
	}
}

// ChangedSettings names the settings in which the stack differs from the existing one, such as "rollout" or "web.placement".
func (r Result) ChangedSettings() []string {
	changed := differingNames(stackSettingsOf(r.existing.Spec), stackSettingsOf(r.Stack.Spec))
	before := map[string]fields{}
	for _, member := range r.existing.Spec.Members {
		before[member.Name] = settingsOf(member)
	}
	for _, member := range r.Stack.Spec.Members {
		for _, name := range differingNames(before[member.Name], settingsOf(member)) {
			changed = append(changed, member.Name+"."+name)
		}
		if member.Name == r.ChartMember {
			for _, name := range differingNames(fieldsOf(chartOf(r.existing, member.Name)), fieldsOf(member.Chart)) {
				changed = append(changed, member.Name+".chart."+name)
			}
		}
	}
	return changed
}
