package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// NodeName is the name of the Node that StartNode adds.
const NodeName = "sandbox"

const nodeResync = 2 * time.Second

// StartNode makes kubectl logs work until stop is called. It adds a Node, binds every pod to it, and serves their logs
// on loopback as a kubelet would. See LogAnnotation for what they say. Exec and port-forward only echo. stop deletes
// the Node and its pods.
//
// A cluster has no Node by default, because a bound pod takes more writes to create and to delete.
func (c *Cluster) StartNode(ctx context.Context) (stop func() error, err error) {
	clientset, err := kubernetes.NewForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	pods := informers.NewSharedInformerFactory(clientset, nodeResync).Core().V1().Pods()
	mux := http.NewServeMux()
	mux.Handle("GET /containerLogs/{namespace}/{pod}/{container}", logServer{pods: pods.Lister()})
	mux.HandleFunc("/exec/", serveExec)
	mux.HandleFunc("/portForward/", servePortForward)
	server := httptest.NewUnstartedServer(mux)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	address := netip.MustParseAddrPort(server.Listener.Addr().String())
	c.egress.setKubelet(address)

	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: NodeName}, Status: corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.Addr().String()}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(address.Port())}},
		Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}}
	lasting := context.WithoutCancel(ctx)
	running, end := context.WithCancel(logr.NewContext(lasting, logr.Discard()))
	var admitting sync.WaitGroup
	shutDown := func() {
		end()
		admitting.Wait()
		c.egress.setKubelet(netip.AddrPort{})
		server.CloseClientConnections()
		server.Close()
	}
	admit := func(object any) {
		if pod, ok := object.(*corev1.Pod); ok {
			_ = admitPod(running, clientset, pod) // The next resync tries again.
		}
	}
	_, err = pods.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: admit, UpdateFunc: func(_, pod any) { admit(pod) }})
	if err == nil {
		err = c.Client.Create(ctx, node)
	}
	if err != nil {
		shutDown()
		return nil, fmt.Errorf("adding a Node to %s: %w", c.Name, err)
	}
	admitting.Go(func() { pods.Informer().RunWithContext(running) })
	return func() error {
		shutDown()
		return errors.Join(deleteBoundPods(lasting, clientset), c.Client.Delete(lasting, node))
	}, nil
}

// admitPod does the scheduler's part for a new pod, and the kubelet's for one that is being deleted.
func admitPod(ctx context.Context, clientset kubernetes.Interface, pod *corev1.Pod) error {
	pods := clientset.CoreV1().Pods(pod.Namespace)
	switch {
	case pod.DeletionTimestamp != nil && *pod.DeletionGracePeriodSeconds > 0:
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID}})
	case pod.DeletionTimestamp == nil && pod.Spec.NodeName == "" && pod.Annotations[PodAnnotation] != PodUnschedulable:
		binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID}, Target: corev1.ObjectReference{Kind: "Node", Name: NodeName}}
		return pods.Bind(ctx, binding, metav1.CreateOptions{})
	}
	return nil
}

// deleteBoundPods leaves no pod that would wait for its kubelet when it is deleted.
func deleteBoundPods(ctx context.Context, clientset kubernetes.Interface) error {
	bound, err := clientset.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + NodeName})
	if err != nil {
		return err
	}
	for _, pod := range bound.Items {
		err = errors.Join(err, client.IgnoreNotFound(clientset.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))))
	}
	return err
}
