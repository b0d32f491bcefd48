package connection

import (
	"context"
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/internal/kube/kubetest"
	"fedstack.io/fedstack/internal/util/timing"
)

// This test needs real sockets, since it is a new one that has the identity verified again.
func TestAWriteAfterANewSocketVerifiesTheClusterFirst(t *testing.T) {
	cluster := kubetest.NewServer(t)
	setClusterUID(cluster, "first")
	server := httptest.NewTLSServer(cluster)
	defer server.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()

	caBundle := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	connection, err := Open(ctx, Target{Token: "token", Spec: kubefedv1.KubeFedClusterSpec{APIEndpoint: server.URL, CABundle: caBundle}}, timing.Default(), nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := createConfigMap(ctx, connection.Client); err != nil {
		t.Fatal(err)
	}

	setClusterUID(cluster, "second")
	server.CloseClientConnections()
	connection.cluster.transport.CloseIdleConnections()
	// The first read may be sent on a socket that is not yet known to be closed.
	for range 2 {
		_, err = connection.Client.Resource(configMaps).Namespace("shop").Get(ctx, "a", metav1.GetOptions{})
	}
	if err != nil {
		t.Fatal(err)
	}
	if err := createConfigMap(ctx, connection.Client); !errors.Is(err, errDifferentCluster) {
		t.Errorf("a write gave %v", err)
	}
}
