package plan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/scheduler"
)

// SourceObjects has, by member name, the objects that were read for a ref, a selector or an artifact.
type SourceObjects map[string][]tree.Map

// Sources has all that was read for a stack's members, by member name.
type Sources struct {
	Objects SourceObjects
	// Bundles has objects as json.Marshal encodes them. Decoded, the largest bundles take five times the memory.
	Bundles map[string][]json.RawMessage
	// Packages has what was fetched for each chart and artifact.
	Packages map[string]Package
}

// Compile validates a stack and returns its revision. The error names every invalid member. A member that has
// neither a template nor an entry in sources has no objects.
//
// Only Compile enforces limits. DecodeRevision does not, so that a stored revision stays usable at any size.
func Compile(stack *v1alpha1.FederatedStack, sources SourceObjects) (*Revision, error) {
	return CompileWith(stack, Sources{Objects: sources})
}

// CompileWith is Compile with sources of every kind. A chart has no objects until WithOutlines is called.
func CompileWith(stack *v1alpha1.FederatedStack, sources Sources) (*Revision, error) {
	var errs errorList
	validateScheduling(&stack.Spec, &errs)
	if err := ValidateSourceCount(stack); err != nil {
		return nil, err
	}

	stored := storedSettingsOf(stack)
	var size specSize
	for _, member := range stack.Spec.Members {
		objects, err := encodeMemberObjects(&member, sources)
		errs.add(member.Name, err)
		size.add(&member, objects)
		fetched, isFetched := sources.Packages[member.Name]
		if isFetched {
			packageBytes, err := fetched.size()
			errs.add(member.Name, err)
			size.bytes += packageBytes
		}
		if size.bytes > maxStoredBytes {
			return nil, size.checkLimits()
		}
		member.Template, member.Replicas = nil, nil
		member.Ownership = cmp.Or(member.Ownership, stack.Spec.Ownership)
		stored.Members = append(stored.Members, storedMember{Member: *member.DeepCopy(), Objects: objects})
		stored.addPackage(fetched, isFetched)
	}
	if err := size.checkLimits(); err != nil {
		return nil, newLimitError(stored.withLegacyRules(), err)
	}

	revision, err := newRevision(stored)
	errs.add("", err)
	if revision != nil {
		if err := revision.checkRenderLimits(); err != nil {
			return nil, newLimitError(stored.withLegacyRules(), err)
		}
	}
	validateMemberGraph(stored, &errs)
	if revision != nil {
		validateUniqueObjects(revision, &errs)
		validateCharts(revision, &errs)
		validateValues(revision, &errs)
		for i, member := range stack.Spec.Members {
			errs.add(member.Name, revision.members[i].validateReplicas(member.Replicas))
		}
	}
	if err := errs.err(); err != nil {
		return nil, err
	}
	return revision, nil
}

// storedSettingsOf returns the stored form of a stack's revision, without its members.
func storedSettingsOf(stack *v1alpha1.FederatedStack) storedRevision {
	stored := storedRevision{
		Format:             Format,
		Namespace:          stack.Namespace,
		Name:               stack.Name,
		Dependencies:       stack.Spec.Dependencies.DeepCopy(),
		OnRemoval:          stack.Spec.OnRemoval,
		Protection:         stack.Spec.Protection.DeepCopy(),
		ServiceAccountName: stack.Spec.ServiceAccountName,
		HealthChecks:       slices.Clone(stack.Spec.HealthChecks),

		Rules:                 currentRules,
		Drift:                 stack.Spec.Drift,
		RestartOnConfigChange: stack.Spec.RestartOnConfigChange,
	}
	for _, override := range stack.Spec.Overrides {
		stored.Overrides = append(stored.Overrides, *override.DeepCopy())
	}
	return stored
}

// compileStored parses the objects, selectors, patches and expressions of a revision, once for all clusters.
func compileStored(stored storedRevision, hash string) (*Revision, error) {
	var errs errorList
	// They may be another revision's, and compileObjects changes them.
	stored.Members = slices.Clone(stored.Members)
	revision := &Revision{Hash: hash, stored: stored, labelKeys: sets.New[string]()}
	var err error
	revision.dependencies, err = compileDependencies(stored.Dependencies, stored.Namespace)
	errs.add("", err)
	revision.healthChecks, err = compileHealthChecks(stored.HealthChecks)
	errs.add("", err)
	stackOverrides, err := compileOverrides("spec.overrides", stored.Overrides, revision.labelKeys)
	errs.add("", err)
	seeds := revision.generatedNameSeeds()
	for i := range stored.Members {
		member := &compiledMember{storedMember: &stored.Members[i], overrides: stackOverrides, legacyRules: revision.LegacyRules(), state: outlined}
		revision.compileObjects(member, seeds, &errs)
		revision.compileSettings(member, &errs)
		if member.Chart != nil {
			errs.add(member.Name, revision.compileChart(member))
		}
		revision.members = append(revision.members, member)
	}
	if err := errs.err(); err != nil {
		return nil, err
	}
	revision.warnOfIgnoredDependsOn()
	return revision, nil
}

func (r *Revision) compileObjects(member *compiledMember, nameSeed func(contentHash string) string, errs *errorList) {
	member.storedMember.Objects = slices.Clone(member.storedMember.Objects)
	for i, stored := range member.storedMember.Objects {
		content, encoded, err := parseShared(withGeneratedName(stored, nameSeed), !member.legacyRules)
		if bytes.Equal(encoded, stored) {
			member.storedMember.Objects[i] = encoded
		}
		if err == nil {
			err = validateObject(content, encoded, r.labelKeys)
		}
		if err != nil {
			errs.add(member.Name, fmt.Errorf("%s: %w", sourceFieldName(&member.Member), err))
		} else if !r.LegacyRules() && !r.compileHook(member, &content) {
			member.leftOut = append(member.leftOut, content)
			continue
		}
		member.Objects, member.contents = append(member.Objects, encoded), append(member.contents, content)
		r.warnings = append(r.warnings, content.duplicates.warnings(member.Name, content.Object)...)
		r.hasHooks = r.hasHooks || content.Hook != nil
	}
}

func (r *Revision) compileSettings(member *compiledMember, errs *errorList) {
	var err error
	if member.placement, err = scheduler.ByPlacement(member.Placement); err != nil {
		errs.add(member.Name, fmt.Errorf("placement: %w", err))
	}
	member.healthRule, err = compileHealthRule(member.ReadyWhen, member.FailedWhen)
	errs.add(member.Name, err)
	member.dependencies, err = compileDependencies(member.Dependencies, r.stored.Namespace)
	errs.add(member.Name, err)
	ownOverrides, err := compileOverrides("overrides", member.Overrides, r.labelKeys)
	errs.add(member.Name, err)
	if len(ownOverrides) > 0 {
		member.overrides = slices.Concat(member.overrides, ownOverrides)
	}
	errs.add(member.Name, member.validateFieldSettings())
	errs.add(member.Name, member.compileOutputs())
	errs.add(member.Name, member.compileInputs(r.Stack()))
}

// validateObject also adds the cluster labels that an object uses to labelKeys.
func validateObject(content Content, encoded []byte, labelKeys sets.Set[string]) error {
	id := IDOf(content.Object)
	if names := inputsIn([]byte(id.Key() + content.Object.GetAPIVersion())); len(names) > 0 {
		return fmt.Errorf("%s: input %s cannot be used in an object's apiVersion, kind, namespace or name", id, sets.List(names)[0])
	}
	if valueReference.MatchString(id.Key()) {
		return fmt.Errorf("%s: a per-cluster value cannot be used in an object's group, kind, namespace or name", id)
	}
	if err := validateOrderingAnnotations(content); err != nil {
		return fmt.Errorf("%s: %w", id, err)
	}
	if err := scanValueReferences(encoded, labelKeys); err != nil {
		return fmt.Errorf("%s: %w", id, err)
	}
	return nil
}
