package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/redact"
	"fedstack.io/fedstack/internal/util/tree"
)

// kpt and Argo CD order objects by these annotations, so manifests written for those tools work unchanged.
const (
	dependsOnAnnotation = "config.kubernetes.io/depends-on"
	waveAnnotation      = "argocd.argoproj.io/sync-wave"
)

// SyncWave identifies a sync wave. Each hook group has its own.
type SyncWave struct {
	// Member is the chart or the artifact. It is empty for the stack's own group.
	Member string
	Number int
}

// String names the wave in a message.
func (w SyncWave) String() string {
	if w.Member == "" {
		return fmt.Sprintf("sync wave %d", w.Number)
	}
	return fmt.Sprintf("sync wave %d of %s", w.Number, w.Member)
}

// SyncWave returns the wave that the object is in.
func (n *Node) SyncWave() SyncWave {
	if n.HookGroup == OwnHookGroup {
		return SyncWave{Number: n.Wave}
	}
	return SyncWave{Member: n.Member, Number: n.Wave}
}

// SyncWave returns the target of a dependency that is OnWave.
func (d Dependency) SyncWave() SyncWave { return SyncWave{Member: d.WaveOf, Number: d.Wave} }

// orderingAnnotations is the parsed form of those two annotations.
type orderingAnnotations struct {
	dependsOn []ID
	wave      int
}

// parseOrderingAnnotations returns, along with any error, what it parsed before the error.
func parseOrderingAnnotations(object *unstructured.Unstructured) (parsed orderingAnnotations, err error) {
	annotations := tree.Object(object.Object, "metadata", "annotations")
	if wave := strings.TrimSpace(tree.String(annotations, waveAnnotation)); wave != "" {
		if parsed.wave, err = strconv.Atoi(wave); err != nil {
			return parsed, fmt.Errorf("annotation %s: %q is not a whole number", waveAnnotation, wave)
		}
	}
	for reference := range strings.FieldsFuncSeq(tree.String(annotations, dependsOnAnnotation), func(r rune) bool { return r == ',' }) {
		id, valid := parseDependsOnReference(reference)
		if !valid {
			return parsed, fmt.Errorf("annotation %s: %q is not GROUP/KIND/NAME or GROUP/namespaces/NAMESPACE/KIND/NAME", dependsOnAnnotation, reference)
		}
		parsed.dependsOn = append(parsed.dependsOn, id)
	}
	return parsed, nil
}

func parseDependsOnReference(reference string) (id ID, valid bool) {
	switch parts := strings.Split(strings.TrimSpace(reference), "/"); {
	case len(parts) == 3:
		id = ID{GroupKind: schema.GroupKind{Group: parts[0], Kind: parts[1]}, Name: parts[2]}
	case len(parts) == 5 && parts[1] == "namespaces":
		id = ID{GroupKind: schema.GroupKind{Group: parts[0], Kind: parts[3]}, Namespace: parts[2], Name: parts[4]}
	}
	return id, id.Kind != "" && id.Name != "" && id.validateName() == nil
}

func formatDependsOnReference(id ID) string {
	if id.Namespace == "" {
		return id.Group + "/" + id.Kind + "/" + id.Name
	}
	return id.Group + "/namespaces/" + id.Namespace + "/" + id.Kind + "/" + id.Name
}

// validateOrderingAnnotations returns the parse error, without the annotation's value if the object is a Secret.
func validateOrderingAnnotations(content Content) error {
	_, err := parseOrderingAnnotations(content.Object)
	if err != nil && IDOf(content.Object).GroupKind == SecretKind {
		return errors.New(redact.Quoted(err.Error()))
	}
	return err
}

// addAnnotationDependencies gives the objects of an assignment the dependencies that their annotations declare.
func (in RenderInput) addAnnotationDependencies(rendered *renderedAssignment) {
	nodes := slices.DeleteFunc(slices.Clone(rendered.nodes), func(node *Node) bool { return node.Member == ProtectionMember })
	inStack := idsOf(nodes)
	waves := map[string][]int{}
	for _, node := range nodes {
		annotations, err := parseOrderingAnnotations(node.Object)
		if err != nil {
			rendered.errors[node.Member] = fmt.Sprintf("%s: %v", node.ID, err)
		}
		switch {
		case node.Hook == nil:
			node.Wave = annotations.wave
		case slices.Contains(node.Hook.Events, Sync):
			node.Wave = node.Hook.Weight
		default:
			node.Wave = noWave
		}
		if wave := node.SyncWave(); wave.Number != noWave {
			waves[wave.Member] = append(waves[wave.Member], wave.Number)
		}
		for _, target := range annotations.dependsOn {
			if !in.isProvidedNamespace(target) {
				node.Dependencies = append(node.Dependencies, in.annotationDependency(target, inStack))
			}
		}
	}
	for _, numbers := range waves {
		slices.Sort(numbers)
	}
	// Each wave depends on the one before it in its hook group, and through that on all earlier ones.
	for _, node := range nodes {
		wave := node.SyncWave()
		if position, _ := slices.BinarySearch(waves[wave.Member], wave.Number); position > 0 {
			earlier := Dependency{Location: InStack, OnWave: true, Wave: waves[wave.Member][position-1], WaveOf: wave.Member, Until: v1alpha1.LevelReady}
			node.Dependencies = append(node.Dependencies, earlier)
		}
	}
}

// annotationDependency returns the dependency for one entry of a depends-on annotation.
func (in RenderInput) annotationDependency(target ID, inStack sets.Set[ID]) Dependency {
	target.Namespace = cmp.Or(target.Namespace, in.Stack.Namespace)
	dependency := Dependency{Location: InCluster, Target: in.resolveScope(target), Until: v1alpha1.LevelReady, GroupKnown: true}
	if inStack.Has(dependency.Target) {
		dependency.Location = InStack
	}
	return dependency
}
