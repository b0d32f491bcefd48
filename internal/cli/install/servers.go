package install

import (
	"context"
	"fmt"
	"io"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/internal/core/plan"
)

// Server is an optional server of the controller.
type Server struct {
	// file has its Service first. It is a path in deploy.Optional.
	file string
	// Flag turns it on, at the port that the Service leads to.
	Flag string
}

// These are all Servers.
var (
	Gateway      = Server{file: "chart/optional/gateway.yaml", Flag: "--gateway-bind-address=:8082"}
	ClusterProxy = Server{file: "chart/optional/cluster-proxy.yaml", Flag: "--cluster-proxy-bind-address=:8443"}
)

// IsInstalled reports whether the hub has the server's Service.
func (s Server) IsInstalled(ctx context.Context, hub client.Reader, systemNamespace string) (bool, error) {
	objects, err := render([]string{s.file}, systemNamespace, "")
	if err != nil {
		return false, err
	}
	service := objects[0]
	if err = hub.Get(ctx, client.ObjectKeyFromObject(service), service); client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("reading %s: %w", plan.IDOf(service), err)
	}
	return err == nil, nil
}

// Remove deletes the server's objects.
func (s Server) Remove(ctx context.Context, hub client.Client, systemNamespace string, progress io.Writer) error {
	objects, err := render([]string{s.file}, systemNamespace, "")
	for _, object := range slices.Backward(objects) {
		switch err := hub.Delete(ctx, object); {
		case err == nil:
			fmt.Fprintf(progress, "%s deleted\n", plan.IDOf(object))
		case !apierrors.IsNotFound(err):
			return fmt.Errorf("deleting %s: %w", plan.IDOf(object), err)
		}
	}
	return err
}
