package v1alpha1

const (
	// StackKind is the kind of a FederatedStack.
	StackKind = "FederatedStack"

	// DefaultSystemNamespace holds the hub's clusters, their credentials and all revisions.
	DefaultSystemNamespace = "kube-federation-system"

	// ManagedLabel is "true" on every object that a stack holds in a cluster.
	ManagedLabel = "fedstack.io/managed"
	// KeptLabel is "true" on an object that a stack left behind on purpose.
	KeptLabel = "fedstack.io/kept"

	// HubNameAnnotation on a KubeFedCluster is the name under which that cluster knows this hub.
	HubNameAnnotation = "fedstack.io/hub-name"
	// ClusterIDAnnotation on a KubeFedCluster is the UID of that cluster's kube-system namespace.
	ClusterIDAnnotation = "fedstack.io/cluster-id"
	// NamespacesAnnotation on a KubeFedCluster lists, with commas, the only namespaces in which the
	// hub's credential has rights.
	NamespacesAnnotation = "fedstack.io/namespaces"
	// DrainAnnotation is "true" on a KubeFedCluster from which all stacks are to be removed.
	DrainAnnotation = "fedstack.io/drain"
	// AbandonAnnotation is "true" on a binding whose cluster is not waited for when the stack leaves it.
	AbandonAnnotation = "fedstack.io/abandoned"

	// SuspendAnnotation is "true" on a KubeFedCluster to which no stack is to write.
	SuspendAnnotation = "fedstack.io/suspended"
	// SuspendedClustersAnnotation on a stack lists, with commas, clusters to which it is not to write.
	SuspendedClustersAnnotation = "fedstack.io/suspended-clusters"
	// RetryAnnotation on a stack holds the requests to run its failed Jobs again.
	RetryAnnotation = "fedstack.io/retry"
	// RetryAll stands for every cluster, or every member, in such a request.
	RetryAll = "*"
	// RolloutAnnotation on a stack holds a RolloutState.
	RolloutAnnotation = "fedstack.io/rollout"
	// BundleLabel on a ConfigMap or Secret names the stack that fedstackctl create made it for.
	BundleLabel = "fedstack.io/bundle-of"

	// SourcesLabel is "true" on a ClusterRole that lets the controller read more kinds as sources.
	SourcesLabel = "fedstack.io/aggregate-to-sources"

	// AccessLabel on a namespace of the hub can let its stacks reach everything.
	AccessLabel = "fedstack.io/access"
	// AccessCluster is the value of AccessLabel that grants access.
	AccessCluster = "cluster"
	// ClusterSelectorAnnotation on a namespace of the hub limits the clusters that its stacks may use.
	ClusterSelectorAnnotation = "fedstack.io/cluster-selector"

	// TeardownFinalizer holds a stack, or a binding, for as long as a cluster may have its objects.
	TeardownFinalizer = "fedstack.io/teardown"
	// JobFinalizer holds a Job in a cluster until the hub has recorded its outcome.
	JobFinalizer = "fedstack.io/job-outcome"
)

// Condition types of a stack. They follow the kstatus conventions.
const (
	// ConditionReady is true when the stack is up in every cluster that it is placed in.
	ConditionReady = "Ready"
	// ConditionReconciling is true while the stack is expected to get further with no help.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is true when waiting will not mend the stack.
	ConditionStalled = "Stalled"
)

// Condition reasons of a stack. Where clusters are the cause, the reason is their State instead, and
// during a rollout it is the RolloutPhase.
const (
	// ReasonInvalidSpec means that the latest spec does not compile.
	ReasonInvalidSpec = "InvalidSpec"
	// ReasonWaitingForSource means that a ref, selector or bundle cannot be read, or not yet.
	ReasonWaitingForSource = "WaitingForSource"
	// ReasonNotPlaced means that the placement selects no cluster.
	ReasonNotPlaced = "NotPlaced"
	// ReasonHubError means that the controller could not write what the stack needs to the hub.
	ReasonHubError = "HubError"
)
