package bindings

import (
	"encoding/json"
	"maps"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/renders"
)

// Requests are the suspensions and retries that users have asked for in a stack's clusters. Apart from
// spec.suspend they are stored in annotations, which a tenant may write and which neither a GitOps tool nor a
// restore reverts.
type Requests struct {
	suspendAll bool
	// Suspended has the clusters that this stack must not write to.
	Suspended sets.Set[string]
	// Retries has the number of the latest retry request, by cluster and then by member. Either key may be RetryAll.
	Retries map[string]map[string]int64
}

// RequestsOf reads the requests of a stack. A malformed retry annotation counts as no request.
func RequestsOf(stack *v1alpha1.FederatedStack) Requests {
	isSeparator := func(r rune) bool { return r == ',' || r == ' ' }
	requests := Requests{
		suspendAll: stack.Spec.Suspend,
		Suspended:  sets.New(strings.FieldsFunc(stack.Annotations[v1alpha1.SuspendedClustersAnnotation], isSeparator)...),
	}
	if encoded := stack.Annotations[v1alpha1.RetryAnnotation]; encoded != "" {
		if err := json.Unmarshal([]byte(encoded), &requests.Retries); err != nil {
			requests.Retries = nil
		}
	}
	return requests
}

// Suspends reports whether the stack must not write to a cluster. clusterSuspended says whether the cluster is
// suspended for all stacks.
func (r Requests) Suspends(clusterSuspended bool, cluster string) bool {
	return r.suspendAll || clusterSuspended || r.Suspended.Has(cluster)
}

// ApplyTo copies the requests for a cluster into the spec of its binding.
func (r Requests) ApplyTo(spec *v1alpha1.StackBindingSpec, clusterSuspended bool) {
	spec.Suspend = r.Suspends(clusterSuspended, spec.Cluster)
	spec.Retries = r.RetriesIn(spec.Cluster)
}

// RetriesIn returns, by member, the number of the latest retry request for a cluster. It is nil if there is none.
func (r Requests) RetriesIn(cluster string) map[string]int64 {
	retries := maps.Clone(r.Retries[cluster])
	for member, number := range r.Retries[v1alpha1.RetryAll] {
		if retries == nil {
			retries = map[string]int64{}
		}
		retries[member] = max(retries[member], number)
	}
	return retries
}

// Retry adds a retry request to a stack's annotations. Its number is based on the time, so that it exceeds all
// earlier ones even if the annotation has been lost.
func Retry(stack *v1alpha1.FederatedStack, cluster, member string, now time.Time) {
	retries := RequestsOf(stack).Retries
	number := now.Unix()
	for _, members := range retries {
		for _, earlier := range members {
			number = max(number, earlier+1)
		}
	}
	if retries == nil {
		retries = map[string]map[string]int64{}
	}
	if cluster == v1alpha1.RetryAll && (member == v1alpha1.RetryAll || member == renders.RequestKey(v1alpha1.RetryAll)) {
		// The request supersedes all others of its kind.
		for name, members := range retries {
			maps.DeleteFunc(members, func(key string, _ int64) bool { return renders.IsRequestKey(key) == renders.IsRequestKey(member) })
			if len(members) == 0 {
				delete(retries, name)
			}
		}
	}
	if retries[cluster] == nil {
		retries[cluster] = map[string]int64{}
	}
	retries[cluster][member] = number
	encoded, _ := json.Marshal(retries) //nolint:errchkjson // Strings and numbers always encode.
	metav1.SetMetaDataAnnotation(&stack.ObjectMeta, v1alpha1.RetryAnnotation, string(encoded))
}

// Rerender adds a request to render a chart again, as Retry does for Jobs.
func Rerender(stack *v1alpha1.FederatedStack, cluster, member string, now time.Time) {
	Retry(stack, cluster, renders.RequestKey(member), now)
}
