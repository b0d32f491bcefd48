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
	// inFlight is well above the saboteur's longest delay.
	inFlight = 1500 * time.Millisecond
	// patience is how long a user waits for the controller to take an edit in, if at all.
	patience = 500 * time.Millisecond
)

// round is independent of all others: it has its own namespaces, and its own seed.
type round struct {
	*model.Generator
	number, replicas int
	random           *rand.Rand
	history          model.History

	// sources and unjoined have what it takes to put things back on the hub.
	sources  map[model.Object]*unstructured.Unstructured
	unjoined map[string]*kubefedv1.KubeFedCluster
	// read is how much of each cluster's audit log is in the history, or came before the round.
	read map[string]int
	// stuck is what the hub had, if the round did not end.
	stuck string
}

func newRound(played int) *round {
	number := cmp.Or(*only, played)
	own := *seed<<20 + uint64(number)
	r := &round{
		Generator: model.NewGenerator(own, fmt.Sprint("round", played)), number: number, replicas: 1, random: rand.New(rand.NewPCG(own, 1)),
		history: model.History{InFlight: inFlight},
		sources: map[model.Object]*unstructured.Unstructured{}, unjoined: map[string]*kubefedv1.KubeFedCluster{}, read: map[string]int{},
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
	r.readWrites()
	r.history.Writes = nil
	return r
}

func (r *round) namespaces() []string { return []string{r.Platform, r.Tenant} }

// storm makes edits, while it kills the controller and spoils its requests.
func (r *round) storm(kills int) {
	fleet.faulty.Store(true)
	defer fleet.faulty.Store(false)
	for range kills {
		fleet.run(r.replicas)
		// Now and then it lives long enough to finish a removal.
		edits := 1 + r.random.IntN(3)
		if r.random.IntN(5) == 0 {
			edits = 18
		}
		for range edits {
			edit, patient, pause := r.Next(), r.random.IntN(2) == 0, time.Duration(r.random.IntN(250))*time.Millisecond
			if edit.Action == model.Approve || edit.Action == model.Undo {
				r.awaitSeen(edit.Stack)
			}
			if r.make(edit) && edit.Action == model.Set && patient {
				r.awaitSeen(edit.Stack)
			}
			<-time.After(pause)
		}
		fleet.replicas[r.random.IntN(r.replicas)].Stop(syscall.SIGKILL)
	}
	// The last one meets faults too, and must recover from them with no restart.
	fleet.run(r.replicas)
}

// awaitSeen gives up in silence: the controller may be slow, or the spec may not compile.
func (r *round) awaitSeen(id model.Stack) {
	_ = wait.PollUntilContextTimeout(ctx, patience/10, patience, true, func(context.Context) (bool, error) {
		stack := getStack(id)
		return stack == nil || stack.Status.ObservedGeneration == stack.Generation, nil
	})
}
