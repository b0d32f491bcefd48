package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/internal/hub/hubclient"
)

// Cluster is one control plane: an API server and a controller manager.
type Cluster struct {
	Name string
	// Config and Client have an administrator's credentials.
	Config *rest.Config
	Client client.WithWatch

	fleet                        *Fleet
	dir                          string
	port                         Port
	etcd                         *etcd
	apiServer, controllerManager *Process
	egress                       *egress
	stopKubelet                  context.CancelFunc
	audit                        auditLog
}

func newCluster(ctx context.Context, fleet *Fleet, name string, port Port, storage *etcd) (*Cluster, error) {
	c := &Cluster{Name: name, fleet: fleet, dir: filepath.Join(fleet.Dir, name), port: port, etcd: storage, stopKubelet: func() {}}
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", []net.IP{net.IPv4(127, 0, 0, 1)}, nil)
	if err != nil {
		return nil, err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	c.Config = &rest.Config{
		Host: "https://" + port.Address(), BearerToken: rand.Text(), QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: certificate}, WarningHandlerWithContext: rest.NoWarnings{},
	}
	if c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: hubclient.NewScheme()}); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return nil, err
	}
	for name, content := range map[string][]byte{
		"serving.crt": certificate, "serving.key": key, "accounts.key": signingKey,
		"tokens.csv":  []byte(c.Config.BearerToken + ",admin,admin,system:masters\n"),
		"egress.yaml": fmt.Appendf(nil, egressConfigurationFormat, c.file("egress.sock")), "audit.yaml": auditPolicy(fleet.options.AuditBodies),
	} {
		if err := os.WriteFile(c.file(name), content, 0o600); err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(writeKubeconfig(c.file("kubeconfig"), "", c), c.writeFrontProxyCertificate()); err != nil {
		return nil, err
	}
	c.egress, err = startEgress(ctx, c.file("egress.sock"), c.Client)
	return c, err
}

func (c *Cluster) file(name string) string { return filepath.Join(c.dir, name) }

// writeKubeconfig writes one context for each cluster, with the first as the current one. A token
// replaces the administrator's.
func writeKubeconfig(path, token string, clusters ...*Cluster) error {
	config := clientcmdapi.NewConfig()
	config.CurrentContext = clusters[0].Name
	for _, c := range clusters {
		config.Clusters[c.Name] = &clientcmdapi.Cluster{Server: c.Config.Host, CertificateAuthorityData: c.Config.CAData}
		config.AuthInfos[c.Name] = &clientcmdapi.AuthInfo{Token: cmp.Or(token, c.Config.BearerToken)}
		config.Contexts[c.Name] = &clientcmdapi.Context{Cluster: c.Name, AuthInfo: c.Name}
	}
	return clientcmd.WriteToFile(*config, path)
}

// Start starts the control plane, or starts it again with all its data, and waits until it works.
func (c *Cluster) Start(ctx context.Context) error {
	if c.apiServer != nil {
		return nil
	}
	if err := c.startAPIServer(ctx); err != nil {
		return err
	}
	var err error
	c.controllerManager, err = startProcess(c.file("kube-controller-manager.log"), nil, c.fleet.options.serverEnv(), c.fleet.program("kube-controller-manager"),
		"--kubeconfig="+c.file("kubeconfig"), "--secure-port=0", "--leader-elect=false", "--use-service-account-credentials",
		"--service-account-private-key-file="+c.file("accounts.key"), "--root-ca-file="+c.file("serving.crt"),
		c.fleet.options.controllersFlag(), "--kube-api-qps=200", "--kube-api-burst=400")
	if err != nil {
		return err
	}
	// The controllers start together, so one's work shows that all are running.
	probe := &corev1.ServiceAccount{}
	probe.Namespace, probe.Name = corev1.NamespaceDefault, "default"
	_ = c.Client.Delete(ctx, probe) // It is missing on the first start.
	return c.controllerManager.awaitReady(ctx, func(ctx context.Context) bool {
		admin := &rbacv1.ClusterRole{}
		return c.Client.Get(ctx, client.ObjectKeyFromObject(probe), probe) == nil &&
			c.Client.Get(ctx, client.ObjectKey{Name: "admin"}, admin) == nil && len(admin.Rules) > 0
	})
}

func (c *Cluster) startAPIServer(ctx context.Context) (err error) {
	args := []string{
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", fmt.Sprintf("--secure-port=%d", c.port.Number),
		"--etcd-servers=" + c.etcd.url, "--etcd-prefix=/" + c.Name,
		"--tls-cert-file=" + c.file("serving.crt"), "--tls-private-key-file=" + c.file("serving.key"),
		"--token-auth-file=" + c.file("tokens.csv"), "--authorization-mode=RBAC",
		"--service-account-issuer=" + c.Config.Host, "--service-account-key-file=" + c.file("accounts.key"),
		"--service-account-signing-key-file=" + c.file("accounts.key"),
		"--service-cluster-ip-range=10.96.0.0/16", "--allow-privileged", "--egress-selector-config-file=" + c.file("egress.yaml"),
	}
	args = append(args, c.fleet.options.apiServerFlags()...)
	if c.Name == HubName {
		args = append(args, c.frontProxyFlags()...)
	}
	if c.fleet.options.Audit {
		// By default the log is rotated at 100 MB, and Writes would miss all before that.
		args = append(args, "--audit-policy-file="+c.file("audit.yaml"), "--audit-log-path="+c.file("audit.log"), "--audit-log-maxsize=1000000")
	}
	if c.apiServer, err = startProcess(c.file("kube-apiserver.log"), nil, c.fleet.options.serverEnv(), c.fleet.program("kube-apiserver"), args...); err != nil {
		return err
	}
	clientset, err := kubernetes.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	return c.apiServer.awaitReady(ctx, func(ctx context.Context) bool {
		return clientset.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error() == nil
	})
}

// Stop ends the control plane abruptly. Its data stays.
func (c *Cluster) Stop() {
	c.controllerManager.Stop(syscall.SIGKILL)
	c.apiServer.Stop(syscall.SIGKILL)
	c.controllerManager, c.apiServer = nil, nil
}

// FreezeControllers halts the controller manager, so that no status changes, until resume is called.
func (c *Cluster) FreezeControllers() (resume func() error, err error) {
	frozen := c.controllerManager.command.Process
	return func() error { return frozen.Signal(syscall.SIGCONT) }, frozen.Signal(syscall.SIGSTOP)
}

// APIServer is nil while the cluster is stopped.
func (c *Cluster) APIServer() *Process { return c.apiServer }

// StartProxy serves a handler on loopback with the cluster's own certificate, so that the cluster's clients
// trust it. The handler may pass a request on to the cluster, or answer it itself.
func (c *Cluster) StartProxy(handle func(w http.ResponseWriter, r *http.Request, cluster http.Handler)) (*httptest.Server, error) {
	proxy, err := c.ProxyHandler()
	certificate, certificateErr := tls.LoadX509KeyPair(c.file("serving.crt"), c.file("serving.key"))
	if err = cmp.Or(err, certificateErr); err != nil {
		return nil, err
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, proxy) }))
	server.EnableHTTP2, server.TLS, server.Config.ErrorLog = true, &tls.Config{Certificates: []tls.Certificate{certificate}}, log.New(io.Discard, "", 0)
	server.StartTLS()
	return server, nil
}

// ProxyHandler forwards requests to the cluster, with their own credentials.
func (c *Cluster) ProxyHandler() (http.Handler, error) {
	target, err := url.Parse(c.Config.Host)
	if err != nil {
		return nil, err
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog, proxy.FlushInterval = log.New(io.Discard, "", 0), -1
	proxy.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(c.Config))
	return proxy, err
}
