package dashboard

import (
	"cmp"
	"net/http"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/internal/view/fleet"
	"fedstack.io/fedstack/internal/view/query"
	"fedstack.io/fedstack/internal/view/stackstatus"
)

// hubView is what the pages are made from.
type hubView struct {
	stacks fleet.Stacks
	// clusters is sorted by name.
	clusters loaded[[]query.Cluster]
}

func (s *Server) viewOf(r request) hubView {
	if s.Scope.SystemNamespace == "" {
		return hubView{r.Stacks, s.clusters.get(s.Scope.Namespace, "")}
	}
	view := hubView{r.Stacks, loaded[[]query.Cluster]{done: true}}
	for _, record := range r.Clusters {
		view.clusters.value = append(view.clusters.value, query.ClusterOf(record))
	}
	slices.SortFunc(view.clusters.value, func(a, b query.Cluster) int { return cmp.Compare(a.Name, b.Name) })
	return view
}

func (v hubView) cluster(name string) (query.Cluster, bool) {
	index, found := slices.BinarySearchFunc(v.clusters.value, name, func(cluster query.Cluster, name string) int { return cmp.Compare(cluster.Name, name) })
	if !found {
		return query.Cluster{Name: name, State: query.ClusterUnknown}, false
	}
	return v.clusters.value[index], true
}

// stack returns the one that the request's path names.
func (r request) stack() (stackstatus.Stack, error) {
	stack, err := r.Stacks.Get(client.ObjectKey{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")})
	if err != nil {
		return stack, statusError{http.StatusNotFound, err}
	}
	return stack, nil
}

func (s *Server) getFleet(r request) (fleetPage, error) {
	return newFleetPage(s.viewOf(r), r.URL.Query()), nil
}

func (s *Server) getDependencies(r request) (graphView, error) {
	return newDependenciesPage(r.Stacks, r.URL.Query()), nil
}

func (s *Server) getClusters(r request) (clustersPage, error) {
	return newClustersPage(s.viewOf(r), r.URL.Query()), nil
}

func (s *Server) getCluster(r request) (clusterPage, error) {
	return newClusterPage(s.viewOf(r), r.PathValue("name"))
}

func (s *Server) getStack(r request) (stackPage, error) {
	stack, err := r.stack()
	if err != nil {
		return stackPage{}, err
	}
	return newStackPage(r.Stacks, stack, r.URL.Query(), func(cluster string) loaded[[]query.Object] {
		return s.objectsIn(stack, cluster)
	}), nil
}

func (s *Server) objectsIn(stack stackstatus.Stack, cluster string) loaded[[]query.Object] {
	binding := stack.Bindings[cluster]
	if binding == nil || binding.Spec.Assignment == nil {
		return loaded[[]query.Object]{done: true}
	}
	return s.objects.get(placementKey{stack.Key(), cluster}, binding.ResourceVersion)
}

func (s *Server) getRollout(r request) (rolloutPage, error) {
	stack, err := r.stack()
	if err != nil {
		return rolloutPage{}, err
	}
	return newRolloutPage(s.viewOf(r), stack), nil
}
