package chaos

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"syscall"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/model"
	"fedstack.io/fedstack/test/sandbox"
)

const (
	// Every shardedEvery-th round runs two shards, from the third on.
	shardedEvery = 5
	// inFlight is well above the fault injector's longest delay.
	inFlight = 1500 * time.Millisecond
	// patience is how long a patient user waits for the controller to observe an edit.
	patience = 300 * time.Millisecond
	// editGap is the mean time between edits.
	editGap = 180 * time.Millisecond
	// A controller finishes no removal in its first three seconds, so some must live longer.
	longLife, longLifeEvery = 3300 * time.Millisecond, 7
	// Every askEvery-th controller is given a query.
	askEvery = 4
)

// round is independent of all others: it has its own namespaces, and its own seed.
type round struct {
	*model.Generator
	number, replicas int
	// The link's faults have a generator of their own, so that a seed gives the same edits without an agent.
	random, linkRandom *rand.Rand
	history            model.History

	// sources and unjoined keep the objects that an edit may have to create again on the hub.
	sources  map[model.Object]*unstructured.Unstructured
	unjoined map[string]*kubefedv1.KubeFedCluster
	// auditOffsets is how much of each cluster's audit log is in the history, or came before the round.
	auditOffsets map[string]int
	// hubDump is a dump of the hub's stacks and bindings, if the round did not converge.
	hubDump string
}

func newRound(attempt int) *round {
	number := cmp.Or(*onlyRound, attempt)
	roundSeed := *seed<<20 + uint64(number)
	r := &round{
		Generator:    model.NewGenerator(roundSeed, fmt.Sprint("round", attempt)),
		number:       number,
		replicas:     1,
		random:       rand.New(rand.NewPCG(roundSeed, 1)),
		linkRandom:   rand.New(rand.NewPCG(roundSeed, 2)),
		history:      model.History{InFlight: inFlight},
		sources:      map[model.Object]*unstructured.Unstructured{},
		unjoined:     map[string]*kubefedv1.KubeFedCluster{},
		auditOffsets: map[string]int{},
	}
	if number%shardedEvery == 3 {
		r.replicas = 2
	}
	for _, cluster := range append([]*sandbox.Cluster{fleet.Hub}, fleet.Clusters...) {
		for _, name := range r.namespaces() {
			namespace := &corev1.Namespace{}
			namespace.Name = name
			if cluster == fleet.Hub && !model.Confined(name) {
				namespace.Labels = map[string]string{v1alpha1.AccessLabel: v1alpha1.AccessCluster}
			}
			Expect(cluster.Client.Create(ctx, namespace)).To(Succeed())
		}
	}
	// This skips the audit log of earlier rounds.
	r.readWrites()
	r.history.Writes = nil
	return r
}

func (r *round) namespaces() []string { return []string{r.Platform, r.Tenant} }

// runWithFaults makes edits, while it kills the controller and injects faults into its requests.
func (r *round) runWithFaults(kills int) {
	fleet.faulty.Store(true)
	defer fleet.faulty.Store(false)
	defer fleet.disturbLink(nil)
	for kill := range kills {
		fleet.ensureReplicas(r.replicas)
		span := 100*time.Millisecond + time.Duration(r.random.Int64N(int64(500*time.Millisecond)))
		if kill%longLifeEvery == 0 {
			span += longLife
		}
		if kill%askEvery == 0 {
			r.ask(kill)
		}
		r.editFor(span)
		fleet.replicas[r.random.IntN(r.replicas)].Stop(syscall.SIGKILL)
	}
	// The last controller meets faults too, and must recover from them with no restart.
	fleet.ensureReplicas(r.replicas)
}

// editFor makes a number of edits that depends on the span alone, so that a round can be replayed.
func (r *round) editFor(span time.Duration) {
	life, end := context.WithTimeout(ctx, span)
	defer end()
	for range 1 + int(span/editGap) {
		edit, patient, pause := r.Next(), r.random.IntN(3) > 0, time.Duration(r.random.Int64N(int64(editGap)))
		for ; edit.Action == model.Plant; edit = r.Next() {
			r.tryEdit(edit)
		}
		if edit.Action == model.Approve || edit.Action == model.Undo {
			awaitObserved(life, edit.Stack)
		}
		if r.tryEdit(edit) && edit.Action == model.Set && patient {
			awaitObserved(life, edit.Stack)
		}
		fleet.disturbLink(r.linkRandom)
		select {
		case <-time.After(pause):
		case <-life.Done():
		}
	}
	<-life.Done()
}

// awaitObserved waits briefly for a stack's status to catch up. A timeout is no error, since the controller may be slow.
func awaitObserved(life context.Context, id model.Stack) {
	_ = wait.PollUntilContextTimeout(life, patience/10, patience, true, func(context.Context) (bool, error) {
		stack := getStack(id)
		return stack == nil || stack.Status.ObservedGeneration == stack.Generation, nil
	})
}
