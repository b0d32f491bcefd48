package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// HubName is the hub's name, and its context in the kubeconfig.
const HubName = "hub"

// Options describe a fleet.
type Options struct {
	// Clusters names the clusters besides the hub.
	Clusters []string
	// Audit turns on the audit logs, which Cluster.Writes reads. AuditBodies adds Write.Response.
	Audit, AuditBodies bool
	// Programs are the binaries to run. By default, Start builds them.
	Programs Programs
	// SaveCPU makes the fleet cheaper to run, so that several fit on a small machine. It takes more memory, and has no
	// API Priority and Fairness and none of the unusedControllers.
	SaveCPU bool
	// Logs gives each cluster but the hub a Node, so that pods have logs. See Cluster.StartNode.
	Logs bool
	// PodStartup is how long a pod takes to become ready.
	PodStartup time.Duration
	// Progress receives a line for each slow step.
	Progress io.Writer
}

// Fleet is a hub and its clusters. They share one etcd, each under a prefix of its own.
type Fleet struct {
	// Dir holds the logs and all data. Stop removes it.
	Dir string
	// Root is the checkout.
	Root string
	// Kubeconfig has a context for each cluster. The hub's is the current one.
	Kubeconfig string
	Hub        *Cluster
	Clusters   []*Cluster

	options  Options
	programs Programs
	// all has the hub first.
	all        []*Cluster
	etcds      []*etcd
	controller *Controller
	stopNodes  []func() error

	mu       sync.Mutex
	replicas []*Controller
	agents   []*Process
}

type etcd struct {
	*Process
	url, dir string
}

// Start builds what is missing and starts the control planes. FedStack is not yet installed.
func Start(ctx context.Context, options Options) (*Fleet, error) {
	dir, err := os.MkdirTemp("", "fedstack-sandbox-")
	if err != nil {
		return nil, err
	}
	f := &Fleet{Dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig"), options: options, programs: options.Programs}
	if err := f.start(ctx); err != nil {
		return nil, errors.Join(err, f.Stop())
	}
	return f, nil
}

func (f *Fleet) start(ctx context.Context) error {
	root, err := moduleRoot(ctx)
	if err != nil {
		return err
	}
	f.Root = root
	if f.programs == (Programs{}) {
		if f.programs, err = BuildPrograms(ctx, f.Dir, f.options.Progress); err != nil {
			return err
		}
	}

	names := append([]string{HubName}, f.options.Clusters...)
	fmt.Fprintf(f.options.Progress, "Starting control planes on loopback: %s\n", strings.Join(names, ", "))
	shared, err := f.startEtcd(ctx, f.Dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		port, err := ReservePort(ctx)
		if err != nil {
			return err
		}
		cluster, err := newCluster(ctx, f, name, port, shared)
		if err != nil {
			port.Release()
			return err
		}
		f.all = append(f.all, cluster)
	}
	f.Hub, f.Clusters = f.all[0], f.all[1:]
	group, groupCtx := errgroup.WithContext(ctx)
	for _, cluster := range f.all {
		group.Go(func() error { return cluster.Start(groupCtx) })
	}
	if err := group.Wait(); err != nil {
		return err
	}

	for _, cluster := range f.all {
		if err := cluster.startKubelet(ctx); err != nil {
			return err
		}
	}
	if err := f.startNodes(ctx); err != nil {
		return err
	}
	return writeKubeconfig(f.Kubeconfig, "", f.all...)
}

func (f *Fleet) startNodes(ctx context.Context) error {
	if !f.options.Logs {
		return nil
	}
	for _, cluster := range f.Clusters {
		stop, err := cluster.StartNode(ctx)
		if err != nil {
			return err
		}
		f.stopNodes = append(f.stopNodes, stop)
	}
	return nil
}

func (f *Fleet) startEtcd(ctx context.Context, dir string) (*etcd, error) {
	ports, err := reservePorts(ctx, 2)
	if err != nil {
		return nil, err
	}
	url, peerURL := "http://"+ports[0].Address(), "http://"+ports[1].Address()
	process, err := startProcess(filepath.Join(dir, "etcd.log"), ports, f.options.serverEnv(), f.program("etcd"),
		"--data-dir="+filepath.Join(dir, "etcd"), "--unsafe-no-fsync",
		"--listen-client-urls="+url, "--advertise-client-urls="+url,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL)
	if err != nil {
		return nil, err
	}
	started := &etcd{Process: process, url: url, dir: dir}
	f.etcds = append(f.etcds, started)
	return started, process.awaitReady(ctx, func(ctx context.Context) bool { return respondsOK(ctx, url+"/health") })
}

func respondsOK(ctx context.Context, url string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// EtcdSize returns the size of the database that the hub is in. It includes the history that is not compacted yet.
func (f *Fleet) EtcdSize() (int64, error) {
	database, err := os.Stat(filepath.Join(f.Hub.etcd.dir, "etcd", "member", "snap", "db"))
	if err != nil {
		return 0, err
	}
	return database.Size(), nil
}

// Stop ends every process of the fleet, and removes its files.
func (f *Fleet) Stop() error {
	f.StopController()
	for _, agent := range f.agents {
		agent.Stop(syscall.SIGKILL)
	}
	for _, stop := range f.stopNodes {
		_ = stop() // The cluster may be down already, and its data goes anyway.
	}
	for _, cluster := range f.all {
		cluster.stopKubelet()
		cluster.Stop()
		_ = cluster.egress.server.Close() // Its only caller has ended.
		cluster.port.Release()
	}
	for _, etcd := range f.etcds {
		etcd.Stop(syscall.SIGKILL)
	}
	return os.RemoveAll(f.Dir)
}

// Path lists the folders that hold kubectl, fedstackctl and the servers, as PATH does.
func (f *Fleet) Path() string {
	return f.programs.FedStack + string(filepath.ListSeparator) + f.programs.ControlPlane
}

func (f *Fleet) program(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	if strings.HasPrefix(name, "fedstack") {
		return filepath.Join(f.programs.FedStack, name)
	}
	return filepath.Join(f.programs.ControlPlane, name)
}

// Command prepares kubectl or fedstackctl to run against the fleet.
func (f *Fleet) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, f.program(program), args...)
	command.Env = append(os.Environ(), "KUBECONFIG="+f.Kubeconfig, "KUBECACHEDIR="+filepath.Join(f.Dir, "cache"))
	command.Env = append(command.Env, f.options.clientEnv()...)
	for _, home := range []string{"HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"} {
		command.Env = append(command.Env, home+"="+filepath.Join(f.Dir, "helm"))
	}
	return command
}

// Run runs kubectl or fedstackctl with some input, and returns what it printed.
func (f *Fleet) Run(ctx context.Context, input, program string, args ...string) (string, error) {
	command := f.Command(ctx, program, args...)
	command.Stdin = strings.NewReader(input)
	return output(command)
}
