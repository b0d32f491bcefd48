package plan

import (
	"cmp"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// Limits on one stack, including what it reads from its sources.
const (
	// MaxObjects limits the number of objects.
	MaxObjects = 20_000
	// MaxBytes limits the size of the objects for one cluster, after overrides and per-cluster values.
	MaxBytes = 128 << 20

	// maxDependsOnEntries limits the dependsOn entries of all members. The CRD has the same limit.
	maxDependsOnEntries = 170_000
	// maxAnnotationEntries limits the entries of all depends-on annotations.
	maxAnnotationEntries = 1_000_000
	// maxExternalTargets limits the distinct objects outside the stack that it depends on.
	maxExternalTargets = 10_000
	// maxNamedSources limits the distinct objects on the hub that refs and bundles name.
	maxNamedSources = 10_000
	// maxInputs and maxOutputs limit those of all members, each of which has an entry in a binding's status.
	maxInputs, maxOutputs = 1000, 1000
	// maxPatchedBytes limits the time that overrides take. Each operation reads and writes its whole object.
	maxPatchedBytes = 4 << 30

	// maxStoredBytes is more than any release could have stored. Above it, Compile does not even compute a hash.
	maxStoredBytes = 2 * MaxBytes
)

// LimitError is returned by Compile for a stack that exceeds a limit.
type LimitError struct {
	// Hash is the hash that the revision would have had. If an earlier release stored it, it can still be used.
	Hash  string
	cause error
}

func (e *LimitError) Error() string { return e.cause.Error() }

func newLimitError(stored storedRevision, cause error) error {
	hash, err := stored.hash()
	if err != nil {
		return cause
	}
	return &LimitError{Hash: hash, cause: cause}
}

func checkCount(count, limit int, what string) error {
	if count > limit {
		return fmt.Errorf("the stack has %d %s, and the limit is %d: split it into several stacks", count, what, limit)
	}
	return nil
}

func checkBytes(size, limit int64, what string) error {
	if size > limit {
		roundedUpMiB := (size-1)>>20 + 1
		return fmt.Errorf("%s %d MiB, and the limit is %d MiB: split the stack into several", what, roundedUpMiB, limit>>20)
	}
	return nil
}

// ValidateSourceCount returns an error if a stack names too many sources. Call it before watching any of them.
func ValidateSourceCount(stack *v1alpha1.FederatedStack) error {
	named := sets.New[ID]()
	for i := range stack.Spec.Members {
		named.Insert(NamedSources(&stack.Spec.Members[i], "")...)
	}
	return checkCount(len(named), maxNamedSources, "sources named by refs and bundles")
}

// specSize is what can be counted before any object is parsed.
type specSize struct {
	objects, dependsOnEntries, inputs, outputs int
	bytes                                      int64
}

func (s *specSize) add(member *v1alpha1.Member, objects []json.RawMessage) {
	s.objects += len(objects)
	s.dependsOnEntries += len(member.DependsOn)
	s.inputs += len(member.Inputs)
	s.outputs += len(member.Outputs)
	for _, object := range objects {
		s.bytes += int64(len(object))
	}
}

func (s *specSize) checkLimits() error {
	return cmp.Or(
		checkBytes(s.bytes, MaxBytes, "the stack's objects take at least"),
		checkCount(s.objects, MaxObjects, "objects"),
		checkCount(s.dependsOnEntries, maxDependsOnEntries, "dependsOn entries"),
		checkCount(s.inputs, maxInputs, "inputs"),
		checkCount(s.outputs, maxOutputs, "outputs"),
	)
}

// checkRenderLimits returns an error if, in some cluster, the revision could be too expensive to render or have
// too many dependencies to watch.
func (r *Revision) checkRenderLimits() error {
	worst := r.estimateCost()
	err := cmp.Or(
		checkBytes(worst.bytes, MaxBytes, "with overrides and per-cluster values, one cluster's objects can take"),
		checkBytes(worst.patchedBytes, maxPatchedBytes, "each override operation rewrites its whole object, so for one cluster they can rewrite"),
		checkCount(int(worst.edges), maxAnnotationEntries, "entries in "+dependsOnAnnotation+" annotations"),
	)
	if err != nil {
		return err
	}
	return checkCount(len(r.externalTargets()), maxExternalTargets, "dependencies on outside objects")
}

// externalTargets returns the objects outside the stack that the revision depends on.
func (r *Revision) externalTargets() sets.Set[ID] {
	targets, own := sets.New[ID](), r.Objects(nil)
	for _, dependency := range r.dependencies {
		targets.Insert(dependency.Target)
	}
	for _, member := range r.members {
		for _, dependency := range member.dependencies {
			targets.Insert(dependency.Target)
		}
		for _, content := range member.contents {
			annotations, _ := parseOrderingAnnotations(content.Object) // validateObject has validated them.
			for _, id := range annotations.dependsOn {
				id.Namespace = cmp.Or(id.Namespace, r.stored.Namespace)
				if !own.Has(id) {
					targets.Insert(id)
				}
			}
		}
	}
	return targets
}
