// Package chaos edits, deletes and moves stacks at random, while it kills the controller and spoils its
// requests. It judges by the clusters' audit logs.
package chaos

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub"
	"fedstack.io/fedstack/test/sandbox"
)

var (
	kills = flag.Int("kills", 8, "How often to kill the controller.")
	seed  = flag.Uint64("seed", 1, "Seeds the edits and the faults. Timing still varies from run to run.")

	ctx = context.Background()
)

// killsPerRound bounds how long a fault can hide: each round ends with everything converged and removed.
const killsPerRound = 25

func TestChaos(t *testing.T) {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Chaos")
}

type run struct {
	*sandbox.Fleet
	model
	faulty     atomic.Bool
	saboteurs  []*saboteur
	hubAddress string
	controller *sandbox.Controller
}

func (r *run) sabotage(cluster *sandbox.Cluster) string {
	s := &saboteur{on: &r.faulty, random: rand.New(rand.NewPCG(*seed, uint64(len(r.saboteurs)+1)))}
	server, err := cluster.Front(s.serve)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Close)
	r.saboteurs = append(r.saboteurs, s)
	return server.URL
}

// restart tries again if a fault has kept the controller from starting, as a kubelet would.
func (r *run) restart() {
	r.kill()
	Eventually(func() (err error) {
		r.controller, err = r.StartReplica(ctx, sandbox.Replica{Hub: r.hubAddress, Flags: []string{"--cluster-probe-period=1s"}})
		return err
	}).Should(Succeed())
}

func (r *run) kill() {
	if r.controller != nil {
		r.controller.Stop(syscall.SIGKILL)
	}
}

// write is false if the stack is still on its way out.
func (r *run) write(stack int, e edit) bool {
	live := &v1alpha1.FederatedStack{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: stackName(stack)}}
	err := r.Hub.Client.Get(ctx, client.ObjectKeyFromObject(live), live)
	Expect(client.IgnoreNotFound(err)).To(Succeed())
	switch live.Spec = e.spec(stack); {
	case !live.DeletionTimestamp.IsZero():
		return false
	case e.members == nil:
		Expect(client.IgnoreNotFound(r.Hub.Client.Delete(ctx, live))).To(Succeed())
	case err != nil:
		Expect(r.Hub.Client.Create(ctx, live)).To(Succeed())
	default:
		patch, err := hub.Replacing("/spec", live.Spec, "/metadata/uid", live.UID)
		Expect(cmp.Or(err, r.Hub.Client.Patch(ctx, live, patch))).To(Succeed())
	}
	r.edits[stack] = append(r.edits[stack], e)
	return true
}

func (r *run) erase(stack int) {
	r.version++
	r.write(stack, edit{version: r.version, begun: time.Now()})
}

func (r *run) storm(kills int) {
	r.faulty.Store(true)
	defer r.faulty.Store(false)
	for range kills {
		r.restart()
		// Now and then it lives long enough to finish a removal.
		for range 1 + r.random.IntN(4+24*(r.random.IntN(4)/3)) {
			if stack := r.random.IntN(stackCount); r.random.IntN(8) == 0 {
				r.erase(stack)
			} else {
				r.write(stack, r.next(stack, false))
			}
			<-time.After(time.Duration(r.random.IntN(600)) * time.Millisecond)
		}
	}
}

// contents gives the version of each object in each cluster.
func (r *run) contents() map[string]string {
	all := map[string]string{}
	for _, cluster := range r.Clusters {
		var list corev1.ConfigMapList
		Expect(cluster.Client.List(ctx, &list, client.InNamespace(namespace), client.HasLabels{v1alpha1.ManagedLabel})).To(Succeed())
		for _, item := range list.Items {
			all[cluster.Name+" "+item.Name] = item.Data["version"]
		}
	}
	return all
}

func (r *run) kubectl(line string) string {
	printed, err := r.Run(ctx, "", "kubectl", strings.Fields(line)...)
	Expect(err).NotTo(HaveOccurred())
	return printed
}

func (r *run) converge() {
	select {
	case <-r.controller.Exited():
		r.restart()
	default:
	}
	// A stack that is being deleted waits for the one that depends on it.
	for stack := 0; stack < stackCount; stack += 2 {
		if r.last(stack).members == nil {
			r.erase(stack + 1)
		}
	}
	wanted := map[string]string{}
	state := func() string { return r.kubectl("get fstack,sbind -n " + namespace) }
	for stack := range stackCount {
		Eventually(func() bool { return r.write(stack, r.next(stack, true)) }).Should(BeTrue(), state)
		for _, cluster := range r.last(stack).clusters {
			for _, name := range r.last(stack).members {
				wanted[cluster+" "+name] = strconv.Itoa(r.last(stack).version)
			}
		}
	}
	Eventually(r.contents).Should(Equal(wanted), state)
	r.kubectl("wait fstack --all --for condition=Ready --timeout 2m -n " + namespace)

	for stack := range stackCount {
		r.erase(stack)
	}
	Eventually(state).Should(BeEmpty())
	for _, s := range r.saboteurs {
		s.late.Wait()
	}
	Expect(r.contents()).To(BeEmpty(), "objects were leaked")
	Expect(r.kubectl("get secrets --field-selector type=fedstack.io/revision -A")).To(BeEmpty(), "revisions were leaked")
}

var shared *run

var _ = BeforeSuite(func() {
	fleet, err := sandbox.Start(ctx, sandbox.Options{Clusters: []string{"a", "b"}, Audit: true, AuditBodies: true, Progress: os.Stdout})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(fleet.Stop)
	r := &run{Fleet: fleet, model: model{random: rand.New(rand.NewPCG(*seed, 0)), clusters: []string{"a", "b"}}}
	Expect(fleet.Run(ctx, "", "fedstackctl", "init")).Error().NotTo(HaveOccurred())
	r.kubectl("create namespace " + namespace)
	r.hubAddress = r.sabotage(fleet.Hub)
	for _, cluster := range fleet.Clusters {
		Expect(fleet.Run(ctx, "", "fedstackctl", "join", cluster.Name, "--api-endpoint", r.sabotage(cluster))).Error().NotTo(HaveOccurred())
	}
	shared = r
})

var _ = It("Under kills and faults, no write is out of order, no delete is wrong, nothing leaks, and all converges", func() {
	r := shared
	DeferCleanup(r.kill)
	for done := 0; done < *kills; {
		round := min(killsPerRound, *kills-done)
		r.storm(round)
		r.converge()
		done += round
		checked, faults := 0, 0
		for _, cluster := range r.Clusters {
			writes, err := cluster.Writes()
			Expect(err).NotTo(HaveOccurred())
			broken, count := r.replay(cluster.Name, writes)
			Expect(broken).To(BeEmpty())
			checked += count
		}
		for _, s := range r.saboteurs {
			faults += int(s.faults.Load())
		}
		Expect(checked).To(BeNumerically(">", done))
		fmt.Printf("%d kills, %d specs, %d spoilt requests, %d writes checked\n", done, r.version, faults, checked)
	}
	Expect(os.ReadFile(r.ControllerLog())).NotTo(MatchRegexp("(?i)panic|DATA RACE"))
})
