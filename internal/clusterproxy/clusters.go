package clusterproxy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/kube/apiproxy"
)

// passthroughs keeps the sockets to each cluster that has been asked for. It is safe for concurrent use.
type passthroughs struct {
	Options
	reader client.Reader

	mu     sync.Mutex
	cached map[string]passthrough
}

type passthrough struct {
	*connection.Passthrough
	target connection.Target
}

// RoundTrip keeps a caller from taking the cluster's refusal of the hub for one of their own credential.
func (p passthrough) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := p.Passthrough.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		return nil, errors.Join(errors.New("it refuses the hub's credential"), response.Body.Close())
	}
	return response, err
}

// get is a clusterFunc.
func (p *passthroughs) get(ctx context.Context, name string) (http.Handler, error) {
	target, err := p.targetOf(ctx, name)
	p.mu.Lock()
	defer p.mu.Unlock()
	found, isCached := p.cached[name]
	if isCached && !reflect.DeepEqual(found.target, target) {
		found.CloseIdleConnections()
		delete(p.cached, name)
		isCached = false
	}
	if err != nil {
		return nil, err
	}
	if !isCached {
		found = passthrough{target: target}
		if found.Passthrough, err = connection.NewPassthrough(target, p.Timers); err != nil {
			return nil, fmt.Errorf("cluster %s cannot be reached: %w", name, err)
		}
		p.cached[name] = found
	}
	return apiproxy.New(found.URL, found, func(w http.ResponseWriter, err error) {
		apiproxy.WriteUnreachable(w, "the hub cannot reach cluster "+name, err)
	}), nil
}

func (p *passthroughs) targetOf(ctx context.Context, name string) (connection.Target, error) {
	cluster := &kubefedv1.KubeFedCluster{}
	switch err := p.reader.Get(ctx, client.ObjectKey{Namespace: p.Namespace, Name: name}, cluster); {
	case apierrors.IsNotFound(err):
		return connection.Target{}, apierrors.NewNotFound(schema.GroupResource{Group: proxyResource.Group, Resource: "clusters"}, name)
	case err != nil:
		return connection.Target{}, err
	}
	target, err := hubclient.GetTarget(ctx, p.reader, cluster, p.Tunnels)
	if err == nil && target.Namespaces != "" {
		err = apierrors.NewForbidden(proxyResource, name, errors.New("the cluster is joined with --namespaces, so the hub cannot impersonate users there"))
	}
	return target, err
}
