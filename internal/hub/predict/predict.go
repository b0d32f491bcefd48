// Package predict works out the bindings that the stack controller would write for a stack that is not applied yet.
// It takes the same steps as the controller: revisionstore.History numbers the revision, and the assign package makes
// the specs.
//
// It reads stored revisions from the hub, and writes nothing.
package predict

import (
	"context"
	"fmt"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/assign"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/scheduler"
)

// Input is a proposed stack, and what the hub has now. Nothing in it is changed.
type Input struct {
	Now time.Time
	// Stack is the proposed stack, and Latest its compiled revision.
	Stack  *v1alpha1.FederatedStack
	Latest *plan.Revision
	// Live is the stack on the hub. It is nil or empty if there is none.
	Live *v1alpha1.FederatedStack

	// Clusters, Permitted and Bindings are as in assign.Input.
	Clusters  map[string]scheduler.Cluster
	Permitted scheduler.Matcher
	Bindings  map[string]*v1alpha1.StackBinding
}

// Result is where the stack ends up once all stages, delays and moves of replicas are over. It has no removal holds.
type Result struct {
	// Decisions has, by cluster, whether the stack is placed there, is removed, or waits for the cluster to be joined.
	Decisions map[string]assign.Decision
	// Bindings has, by cluster, each binding that would exist. One that exists already keeps its metadata and status.
	Bindings map[string]*v1alpha1.StackBinding
	// Live has the bindings that the prediction started from.
	Live map[string]*v1alpha1.StackBinding
	// Unstored has, by hash, the revisions that the bindings may name but that the hub may lack.
	Unstored map[string]*plan.Revision
	// Open reads a revision of the stack, whether it is stored or in Unstored.
	Open bindings.RevisionOpener
}

// Bindings predicts the bindings of a stack. The store may come from revisionstore.NewReader.
func Bindings(ctx context.Context, store *revisionstore.Store, in Input) (Result, error) {
	stack := asApplied(in.Stack, in.Live)
	key := client.ObjectKeyFromObject(stack)
	stored, err := store.History(ctx, key)
	if err != nil {
		return Result{}, fmt.Errorf("reading the revisions of %s: %w", key, err)
	}
	if len(stored.Revisions) > 0 {
		if in.Latest, err = in.Latest.Continuing(stored.Revisions[0].Hash); err != nil {
			return Result{}, err
		}
	}
	history := stored.WithLatest(in.Latest, stack.UID)
	unstored := map[string]*plan.Revision{in.Latest.Hash: in.Latest}
	open := func(hash string) (*plan.Revision, error) {
		if content := unstored[hash]; content != nil {
			return content, nil
		}
		return store.Open(ctx, key, hash)
	}

	input := assign.Input{
		Now:        in.Now,
		Stack:      stack,
		Latest:     in.Latest,
		Stored:     history.Assignments(),
		Open:       open,
		Clusters:   in.Clusters,
		Permitted:  in.Permitted,
		Bindings:   in.Bindings,
		FinalState: true,
	}
	assigned, inventories := assign.Decide(input), history.Inventories(stack, open)
	specs := assigned.Specs(input, inventories)
	for hash, derived := range inventories.Unstored {
		unstored[hash] = derived.Content
	}
	specs.AddPlacedElsewhere(input)

	result := Result{Decisions: assigned.Clusters, Bindings: map[string]*v1alpha1.StackBinding{}, Live: in.Bindings, Unstored: unstored, Open: open}
	for cluster, spec := range specs.ByCluster {
		if spec != nil {
			result.Bindings[cluster] = asWritten(stack, in.Bindings[cluster], spec)
		}
	}
	return result, nil
}

// asApplied returns the proposed stack with what an apply would keep of the live one. Its annotations hold the
// requests to suspend and retry.
func asApplied(proposed, live *v1alpha1.FederatedStack) *v1alpha1.FederatedStack {
	stack := &v1alpha1.FederatedStack{
		ObjectMeta: metav1.ObjectMeta{Namespace: proposed.Namespace, Name: proposed.Name, Annotations: map[string]string{}},
		Spec:       proposed.Spec,
	}
	if live != nil {
		stack.UID = live.UID
		maps.Copy(stack.Annotations, live.Annotations)
	}
	maps.Copy(stack.Annotations, proposed.Annotations)
	return stack
}

// asWritten returns a binding as the hub would have it after its spec is written. old is nil if the binding is new.
func asWritten(stack *v1alpha1.FederatedStack, old *v1alpha1.StackBinding, spec *v1alpha1.StackBindingSpec) *v1alpha1.StackBinding {
	if old == nil {
		binding := bindings.New(client.ObjectKeyFromObject(stack), spec)
		binding.Generation = 1
		return binding
	}
	binding := old.DeepCopy()
	binding.Spec = *spec.DeepCopy()
	binding.Spec.UnchangedSince = bindings.UnchangedSince(old, spec)
	if !bindings.EqualSpecs(&old.Spec, &binding.Spec) {
		binding.Generation++
	}
	return binding
}
