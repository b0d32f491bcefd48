package docs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
)

const (
	// The docs have at least this many. Finding fewer means that the reader no longer recognizes them.
	minManifests, minStacks = 20, 10

	// stackHeader completes an excerpt, which is a YAML block that shows only a stack's spec.
	stackHeader = "apiVersion: fedstack.io/v1alpha1\nkind: FederatedStack\nmetadata: {name: excerpt}\n"

	// The sandbox has no CRDs of Flux, so its objects are only parsed.
	fluxGroup = "kustomize.toolkit.fluxcd.io"
)

// manifestSpecs checks every YAML block. A block is either complete manifests or an excerpt.
func manifestSpecs() {
	BeforeAll(func(ctx context.Context) {
		run(ctx, "", "fedstackctl init")
	})

	var blocks []codeBlock
	for _, p := range pages {
		blocks = append(blocks, p.blocksIn("yaml")...)
	}

	for _, block := range blocks {
		It("are valid at "+block.position, func(ctx context.Context) {
			manifests := withLocalRepository(block.content)
			if isExcerpt(block) {
				manifests = stackHeader + manifests
			}
			objects, err := parseManifests(manifests)
			Expect(err).NotTo(HaveOccurred())
			if slices.ContainsFunc(objects, isStack) {
				Expect(validate(ctx, manifests)).To(Succeed())
			}
			for _, object := range objects {
				Expect(dryRun(ctx, object)).To(Succeed())
			}
		})
	}

	It("are all found", func() {
		var complete []*unstructured.Unstructured
		for _, block := range slices.DeleteFunc(slices.Clone(blocks), isExcerpt) {
			objects, err := parseManifests(block.content)
			Expect(err).NotTo(HaveOccurred(), block.position)
			complete = append(complete, objects...)
		}
		stacks := 0
		for _, object := range complete {
			if isStack(object) {
				stacks++
			}
		}
		Expect(len(complete)).To(BeNumerically(">=", minManifests))
		Expect(stacks).To(BeNumerically(">=", minStacks))
	})

	It("would be rejected for a misspelled field, in a stack or in its template", func(ctx context.Context) {
		inStack := stackHeader + "spec: {suspended: true}"
		inTemplate := stackHeader + "spec: {members: [{name: a, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, date: {}}}]}"
		objects, err := parseManifests(inStack + "\n---\n" + inTemplate)
		Expect(err).NotTo(HaveOccurred())
		Expect(validate(ctx, inStack)).To(MatchError(ContainSubstring("spec.suspended")))
		Expect(dryRun(ctx, objects[0])).To(MatchError(ContainSubstring("spec.suspended")))
		Expect(dryRun(ctx, objects[1])).To(MatchError(ContainSubstring(".date")))
	})
}

func isExcerpt(block codeBlock) bool { return strings.HasPrefix(block.content, "spec:") }

func isStack(object *unstructured.Unstructured) bool { return object.GetKind() == v1alpha1.StackKind }

func parseManifests(manifests string) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		object := &unstructured.Unstructured{}
		if err := yaml.UnmarshalStrict([]byte(document), object); err != nil {
			return nil, fmt.Errorf(`a YAML block must hold complete manifests, or start with a stack's "spec:": %w`, err)
		}
		objects = append(objects, object)
	}
	return objects, nil
}

func validate(ctx context.Context, manifests string) error {
	_, err := fleet.Run(ctx, manifests, "fedstackctl", "validate", "-f", "-")
	return err
}

// dryRun has the hub validate an object strictly. The hub stores a stack's templates without checking their
// fields, so each of those gets a dry run of its own.
func dryRun(ctx context.Context, object *unstructured.Unstructured) error {
	if object.GroupVersionKind().Group == fluxGroup {
		return nil
	}
	object.SetNamespace(cmp.Or(object.GetNamespace(), metav1.NamespaceDefault))
	if err := ensureNamespace(ctx, object.GetNamespace()); err != nil {
		return err
	}
	encoded, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	err = fleet.Hub.Client.Patch(ctx, object.DeepCopy(), client.RawPatch(types.ApplyPatchType, encoded),
		client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict), client.FieldOwner("docs"), client.ForceOwnership)
	if err != nil {
		return fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
	}
	if isStack(object) {
		return dryRunTemplates(ctx, object)
	}
	return nil
}

func ensureNamespace(ctx context.Context, name string) error {
	return client.IgnoreAlreadyExists(fleet.Hub.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}

func dryRunTemplates(ctx context.Context, object *unstructured.Unstructured) error {
	var stack v1alpha1.FederatedStack
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &stack); err != nil {
		return err
	}
	// A dry run of a CRD does not make the hub serve its kind.
	var definedKinds []schema.GroupKind
	for _, member := range stack.Spec.Members {
		if member.Template == nil {
			continue
		}
		template := &unstructured.Unstructured{}
		if err := template.UnmarshalJSON(member.Template.Raw); err != nil {
			return err
		}
		if slices.Contains(definedKinds, template.GroupVersionKind().GroupKind()) {
			continue
		}
		if err := dryRun(ctx, template); err != nil {
			return fmt.Errorf("member %s: %w", member.Name, err)
		}
		if spec := tree.Object(template.Object, "spec"); template.GetKind() == "CustomResourceDefinition" {
			definedKinds = append(definedKinds, schema.GroupKind{Group: tree.String(spec, "group"), Kind: tree.String(spec, "names", "kind")})
		}
	}
	return nil
}
