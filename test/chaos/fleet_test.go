package chaos

import (
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/model"
	"fedstack.io/fedstack/test/sandbox"
)

const (
	system      = v1alpha1.DefaultSystemNamespace
	shardPrefix = "fedstack-shard-"
)

var crashPattern = regexp.MustCompile("(?i).*(panic|DATA RACE).*")

// sabotaged is a fleet whose controller reaches every API server through a saboteur.
type sabotaged struct {
	*sandbox.Fleet
	faulty     atomic.Bool
	saboteurs  []*saboteur
	hubAddress string
	// replicas has one controller, or several shards.
	replicas []replica
}

type replica struct {
	*sandbox.Controller
	// lease is a shard's own.
	lease string
}

func startFleet() *sabotaged {
	started, err := sandbox.Start(ctx, sandbox.Options{Clusters: model.Clusters(), Audit: true, AuditBodies: true, Progress: os.Stdout})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(started.Stop)
	f := &sabotaged{Fleet: started}
	Expect(f.Run(ctx, "", "fedstackctl", "init")).Error().NotTo(HaveOccurred())
	f.hubAddress = f.sabotage(f.Hub)
	for _, cluster := range f.Clusters {
		Expect(f.Run(ctx, "", "fedstackctl", "join", cluster.Name, "--api-endpoint", f.sabotage(cluster), "--labels", model.ClusterLabel+"="+cluster.Name)).Error().NotTo(HaveOccurred())
	}
	return f
}

func (f *sabotaged) sabotage(cluster *sandbox.Cluster) string {
	s := &saboteur{on: &f.faulty, random: rand.New(rand.NewPCG(*seed, uint64(len(f.saboteurs)+1)))}
	server, err := cluster.Front(s.serve)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Close)
	f.saboteurs = append(f.saboteurs, s)
	return server.URL
}

func (f *sabotaged) spoilt() (count int64) {
	for _, s := range f.saboteurs {
		count += s.faults.Load()
	}
	return count
}

func (f *sabotaged) cluster(name string) *sandbox.Cluster {
	return f.Clusters[slices.Index(model.Clusters(), name)]
}

func (f *sabotaged) kubectl(line string) string {
	printed, err := f.Run(ctx, "", "kubectl", strings.Fields(line)...)
	Expect(err).NotTo(HaveOccurred())
	return printed
}

// takeLog returns what the controllers have logged since the last call.
func (f *sabotaged) takeLog() []byte {
	logged, err := os.ReadFile(f.ControllerLog())
	Expect(err).NotTo(HaveOccurred())
	Expect(os.Truncate(f.ControllerLog(), 0)).To(Succeed())
	return logged
}

func (r replica) exited() bool {
	select {
	case <-r.Exited():
		return true
	default:
		return false
	}
}

// run replaces the replicas that have ended, until there are so many. More than one are shards.
func (f *sabotaged) run(count int) {
	flags := []string{"--cluster-probe-period=1s"}
	if count > 1 {
		flags = append(flags, "--sharded")
	}
	// A fault may keep one from starting. A kubelet would try again.
	for attempt := 0; ; attempt++ {
		if f.replicas = slices.DeleteFunc(f.replicas, replica.exited); len(f.replicas) == count {
			return
		}
		if count > 1 {
			f.expireLeases()
		}
		controller, err := f.StartReplica(ctx, sandbox.Replica{Program: *program, Hub: f.hubAddress, Flags: flags})
		if err != nil {
			Expect(attempt).To(BeNumerically("<", 50), err.Error())
			continue
		}
		started := replica{Controller: controller}
		if count > 1 {
			Eventually(func() bool {
				for _, lease := range f.leases() {
					if strings.HasPrefix(lease.Name, shardPrefix) && !f.running(lease.Name) {
						started.lease = lease.Name
					}
				}
				return started.lease != "" || started.exited()
			}).Should(BeTrue())
		}
		f.replicas = append(f.replicas, started)
	}
}

func (f *sabotaged) leases() []coordinationv1.Lease {
	var leases coordinationv1.LeaseList
	Expect(f.Hub.Client.List(ctx, &leases, client.InNamespace(system))).To(Succeed())
	return leases.Items
}

func (f *sabotaged) running(shard string) bool {
	return slices.ContainsFunc(f.replicas, func(r replica) bool { return r.lease == shard })
}

// expireLeases deletes those of dead shards, which would otherwise hold their clusters for 15 seconds.
func (f *sabotaged) expireLeases() {
	for _, lease := range f.leases() {
		if holder := ptr.Deref(lease.Spec.HolderIdentity, ""); strings.HasPrefix(holder, shardPrefix) && !f.running(holder) {
			Expect(client.IgnoreNotFound(f.Hub.Client.Delete(ctx, &lease))).To(Succeed())
		}
	}
}

func (f *sabotaged) killAll() {
	for _, r := range f.replicas {
		r.Stop(syscall.SIGKILL)
	}
	f.replicas = nil
	f.expireLeases()
}
