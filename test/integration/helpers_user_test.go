package integration

import (
	"errors"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"fedstack.io/fedstack/test/sandbox"
)

// Helpers for commands that read member clusters with a user's own kubeconfig.

// printed is what a command has left behind.
type printed struct {
	Code        int
	Out, ErrOut string
}

// backgroundCommand is a fedstackctl that runs until it ends or the spec does.
type backgroundCommand struct {
	out, errOut *gbytes.Buffer
	// ended is closed once code is set.
	ended chan struct{}
	code  int
}

// startCtl starts fedstackctl in the spec's namespace.
func startCtl(line string) *backgroundCommand {
	GinkgoHelper()
	command := fleet.Command(ctx, "fedstackctl", append(strings.Fields(line), "-n", ns)...)
	started := &backgroundCommand{out: gbytes.NewBuffer(), errOut: gbytes.NewBuffer(), ended: make(chan struct{})}
	command.Stdout, command.Stderr = started.out, started.errOut
	Expect(command.Start()).To(Succeed())
	go func() {
		defer close(started.ended)
		if exit, failed := errors.AsType[*exec.ExitError](command.Wait()); failed {
			started.code = exit.ExitCode()
		}
	}()
	DeferCleanup(func() {
		_ = command.Process.Kill() // It may have ended.
		<-started.ended
	})
	return started
}

func (c *backgroundCommand) result() printed {
	GinkgoHelper()
	Eventually(c.ended).Should(BeClosed())
	return printed{Code: c.code, Out: string(c.out.Contents()), ErrOut: string(c.errOut.Contents())}
}

// quietCtl runs fedstackctl, which must succeed with nothing to remark, and returns its output.
func quietCtl(line string) string {
	GinkgoHelper()
	result := startCtl(line).result()
	Expect(result).To(And(HaveField("Code", 0), HaveField("ErrOut", "")))
	return result.Out
}

// changedKubeconfig writes a changed copy of the administrator's kubeconfig, and returns the flag that selects it.
func changedKubeconfig(change func(*clientcmdapi.Config)) string {
	GinkgoHelper()
	kubeconfig, err := clientcmd.LoadFromFile(fleet.Kubeconfig)
	Expect(err).NotTo(HaveOccurred())
	change(kubeconfig)
	path := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(clientcmd.WriteToFile(*kubeconfig, path)).To(Succeed())
	return " --kubeconfig " + path
}

// silentServer accepts connections on loopback until the spec ends, counts them, and never answers.
func silentServer() (url string, connections *atomic.Int32) {
	GinkgoHelper()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(listener.Close)
	connections = &atomic.Int32{}
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			defer connection.Close()
			connections.Add(1)
		}
	}()
	return "https://" + listener.Addr().String(), connections
}

// serveLogs gives a cluster a Node until the spec ends.
func serveLogs(cluster *sandbox.Cluster) {
	GinkgoHelper()
	stop, err := cluster.StartNode(ctx)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(stop)
}

// viewerToken returns the token of a new account that has only the role view, in the spec's namespace of a cluster.
func viewerToken(cluster *sandbox.Cluster) string {
	GinkgoHelper()
	create(cluster, parse("{apiVersion: v1, kind: ServiceAccount, metadata: {name: viewer}}"))
	create(cluster, roleBinding("viewer", "view", "{kind: ServiceAccount, name: viewer}"))
	return run("kubectl create token viewer --context " + cluster.Name + " -n " + ns)
}
