package hubclient

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// ProxyAPIPath is where the hub serves the API group of the cluster proxy.
const ProxyAPIPath = "/apis/" + v1alpha1.ProxyGroup + "/" + v1alpha1.ProxyVersion

// ErrNoProxy means that the cluster proxy is not installed.
var ErrNoProxy = errors.New("the hub has no cluster proxy: ask its administrator to turn it on")

// ProxyPath is where the hub serves a cluster's API.
func ProxyPath(cluster string) string { return ProxyAPIPath + "/clusters/" + cluster + "/proxy" }

// ProxyURL returns the address of a cluster's API, given that of the hub.
func ProxyURL(hub, cluster string) string { return strings.TrimSuffix(hub, "/") + ProxyPath(cluster) }

// CheckProxy returns an error unless the hub serves the cluster proxy.
func CheckProxy(ctx context.Context, hub *rest.Config) error {
	client, err := discovery.NewDiscoveryClientForConfig(hub)
	if err != nil {
		return err
	}
	switch err := client.RESTClient().Get().AbsPath(ProxyAPIPath).Do(ctx).Error(); {
	case apierrors.IsNotFound(err):
		return ErrNoProxy
	case err != nil:
		return fmt.Errorf("the hub's cluster proxy does not answer: %w", err)
	}
	return nil
}
