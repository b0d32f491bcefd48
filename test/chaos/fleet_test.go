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
	"fedstack.io/fedstack/test/chartserver"
	"fedstack.io/fedstack/test/model"
	"fedstack.io/fedstack/test/sandbox"
)

const (
	system      = v1alpha1.DefaultSystemNamespace
	shardPrefix = "fedstack-shard-"
)

var crashPattern = regexp.MustCompile("(?i).*(panic|DATA RACE).*")

// faultyFleet is a fleet whose controller reaches every API server through a faultInjector.
type faultyFleet struct {
	*sandbox.Fleet
	faulty     atomic.Bool
	injectors  []*faultInjector
	hubAddress string
	registry   *chartserver.Registry
	// link is between the last cluster's agent and the gateway.
	link       *sandbox.Link
	linkFaults int
	// replicas has one controller, or several shards.
	replicas []replica
}

type replica struct {
	*sandbox.Controller
	// lease is the name of a shard's Lease.
	lease string
}

func startFleet() *faultyFleet {
	dir := GinkgoT().TempDir()
	programs, err := sandbox.BuildPrograms(ctx, dir, os.Stdout)
	Expect(err).NotTo(HaveOccurred())
	// Only the agent gets short timers.
	shipped := programs.Controller
	Expect(programs.UseShortTimers(ctx, dir, os.Stdout)).To(Succeed())
	programs.Controller = shipped
	started, err := sandbox.Start(ctx, sandbox.Options{Programs: programs, Clusters: model.Clusters(), Audit: true, AuditBodies: true, Progress: os.Stdout})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(started.Stop)
	f := &faultyFleet{Fleet: started, registry: chartserver.NewRegistry(chartserver.Options{})}
	DeferCleanup(f.registry.Close)
	for _, chart := range model.Charts() {
		f.registry.PushChart(model.ChartName, chart.Version, chart.Archive)
	}
	Expect(f.Run(ctx, "", "fedstackctl", "init")).Error().NotTo(HaveOccurred())
	f.hubAddress = f.addFaultInjector(f.Hub)
	for i, cluster := range f.Clusters {
		server, labels := f.addFaultInjector(cluster), "--labels="+model.ClusterLabel+"="+cluster.Name
		// Another controller may be from before there were agents.
		if i == len(f.Clusters)-1 && *program == "" {
			f.putBehindAgent(cluster, server, labels)
			continue
		}
		Expect(f.Run(ctx, "", "fedstackctl", "join", cluster.Name, "--api-endpoint", server, labels)).Error().NotTo(HaveOccurred())
	}
	return f
}

func (f *faultyFleet) addFaultInjector(cluster *sandbox.Cluster) string {
	s := &faultInjector{on: &f.faulty, random: rand.New(rand.NewPCG(*seed, uint64(len(f.injectors)+1)))}
	server, err := cluster.StartProxy(s.serve)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Close)
	f.injectors = append(f.injectors, s)
	return server.URL
}

func (f *faultyFleet) faultCount() (count int64) {
	for _, s := range f.injectors {
		count += s.faults.Load()
	}
	return count
}

func (f *faultyFleet) cluster(name string) *sandbox.Cluster {
	return f.Clusters[slices.Index(model.Clusters(), name)]
}

func (f *faultyFleet) kubectl(line string) string {
	printed, err := f.Run(ctx, "", "kubectl", strings.Fields(line)...)
	Expect(err).NotTo(HaveOccurred())
	return printed
}

// takeLog returns what the controllers have logged since the last call.
func (f *faultyFleet) takeLog() []byte {
	logged, err := os.ReadFile(f.ControllerLog())
	Expect(err).NotTo(HaveOccurred())
	Expect(os.Truncate(f.ControllerLog(), 0)).To(Succeed())
	return logged
}

// ensureReplicas starts replicas until count of them are running. If that is more than one, they are shards.
func (f *faultyFleet) ensureReplicas(count int) {
	flags := []string{"--cluster-probe-period=1s", "--allowed-sources=" + f.registry.URL(model.ChartName)}
	if f.link != nil {
		flags = append(flags, sandbox.GatewayFlag)
	}
	if count > 1 {
		flags = append(flags, "--sharded")
	}
	// A fault may keep a replica from starting, so this retries as a kubelet would.
	for attempt := 0; ; attempt++ {
		f.replicas = slices.DeleteFunc(f.replicas, replica.HasExited)
		if len(f.replicas) == count {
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
				return started.lease != "" || started.HasExited()
			}).Should(BeTrue())
		}
		f.replicas = append(f.replicas, started)
	}
}

func (f *faultyFleet) leases() []coordinationv1.Lease {
	var leases coordinationv1.LeaseList
	Expect(f.Hub.Client.List(ctx, &leases, client.InNamespace(system))).To(Succeed())
	return leases.Items
}

func (f *faultyFleet) running(shard string) bool {
	return slices.ContainsFunc(f.replicas, func(r replica) bool { return r.lease == shard })
}

// expireLeases deletes the Leases of dead shards, which would otherwise keep their clusters for 15 seconds.
func (f *faultyFleet) expireLeases() {
	for _, lease := range f.leases() {
		if holder := ptr.Deref(lease.Spec.HolderIdentity, ""); strings.HasPrefix(holder, shardPrefix) && !f.running(holder) {
			Expect(client.IgnoreNotFound(f.Hub.Client.Delete(ctx, &lease))).To(Succeed())
		}
	}
}

func (f *faultyFleet) killAll() {
	for _, r := range f.replicas {
		r.Stop(syscall.SIGKILL)
	}
	f.replicas = nil
	f.expireLeases()
}
