package v1alpha1

const (
	// StackKind is the kind of a FederatedStack.
	StackKind = "FederatedStack"
	// QueryKind is the kind of a StackQuery.
	QueryKind = "StackQuery"
	// QueryResource is the resource of StackQueries, as roles name it.
	QueryResource = "stackqueries"

	// ProxyGroup is the aggregated API group whose resource clusters/proxy leads to each cluster's API.
	ProxyGroup = "proxy.fedstack.io"
	// ProxyVersion is the version of that group.
	ProxyVersion = "v1alpha1"
	// ProxyUserPrefix comes before a hub user's name, and each group's, in a cluster that is reached through the proxy.
	ProxyUserPrefix = "fedstack:hub:"

	// DefaultSystemNamespace is the namespace on the hub that contains the KubeFedClusters, their credentials
	// and all revisions.
	DefaultSystemNamespace = "kube-federation-system"

	// ManagedLabel is "true" on every object that a stack manages in a cluster.
	ManagedLabel = "fedstack.io/managed"
	// KeptLabel is "true" on an object that a stack orphaned on purpose.
	KeptLabel = "fedstack.io/kept"

	// HubNameAnnotation on a KubeFedCluster is the name under which that cluster knows this hub.
	HubNameAnnotation = "fedstack.io/hub-name"
	// ClusterIDAnnotation on a KubeFedCluster is the UID of that cluster's kube-system namespace.
	ClusterIDAnnotation = "fedstack.io/cluster-id"
	// NamespacesAnnotation on a KubeFedCluster is a comma-separated list of the only namespaces in which the
	// hub's credential has permissions.
	NamespacesAnnotation = "fedstack.io/namespaces"
	// DrainAnnotation is "true" on a KubeFedCluster to remove all stacks from that cluster, as unjoin --cleanup does.
	// The drain command sets MaintenanceAnnotation instead.
	DrainAnnotation = "fedstack.io/drain"
	// MaintenanceAnnotation on a KubeFedCluster is MaintenanceCordon or MaintenanceDrain. Any other value cordons it too.
	MaintenanceAnnotation = "fedstack.io/maintenance"
	// MaintenanceCordon gives the cluster no more divided replicas.
	MaintenanceCordon = "cordon"
	// MaintenanceDrain also moves its divided replicas to other clusters.
	MaintenanceDrain = "drain"
	// AgentAnnotation on a KubeFedCluster is the name of the agent's Secret and Deployment in that cluster. It is
	// absent for a cluster that the hub dials directly.
	AgentAnnotation = "fedstack.io/agent"
	// AgentVersionAnnotation on a KubeFedCluster is the version of the agent that connected last.
	AgentVersionAnnotation = "fedstack.io/agent-version"
	// AbandonAnnotation is "true" on a binding so that removing the stack does not wait for its cluster.
	AbandonAnnotation = "fedstack.io/abandoned"

	// SuspendAnnotation is "true" on a KubeFedCluster to stop all stacks from writing to that cluster.
	SuspendAnnotation = "fedstack.io/suspended"
	// SuspendedClustersAnnotation on a stack is a comma-separated list of clusters that it must not write to.
	SuspendedClustersAnnotation = "fedstack.io/suspended-clusters"
	// RetryAnnotation on a stack contains the requests to run its failed Jobs again.
	RetryAnnotation = "fedstack.io/retry"
	// RetryAll stands for every cluster, or every member, in such a request.
	RetryAll = "*"
	// RolloutAnnotation on a stack contains a RolloutState as JSON.
	RolloutAnnotation = "fedstack.io/rollout"
	// BundleLabel on a ConfigMap or Secret names the stack that fedstackctl create made it for.
	BundleLabel = "fedstack.io/bundle-of"

	// SourcesLabel is "true" on a ClusterRole that lets the controller read more kinds as sources.
	SourcesLabel = "fedstack.io/aggregate-to-sources"

	// AccessLabel on a namespace of the hub can allow its stacks to manage cluster-scoped objects and objects
	// in other namespaces.
	AccessLabel = "fedstack.io/access"
	// AccessCluster is the value of AccessLabel that allows this.
	AccessCluster = "cluster"
	// ClusterSelectorAnnotation on a namespace of the hub limits the clusters that its stacks may use.
	ClusterSelectorAnnotation = "fedstack.io/cluster-selector"
	// AllowedSourcesAnnotation on a namespace of the hub is a comma-separated list of the URL prefixes that its
	// stacks may fetch charts and artifacts from.
	AllowedSourcesAnnotation = "fedstack.io/allowed-sources"

	// TeardownFinalizer delays the deletion of a stack or a binding while a cluster may have its objects.
	TeardownFinalizer = "fedstack.io/teardown"
	// JobFinalizer delays the deletion of a Job in a cluster until the hub has recorded its outcome.
	JobFinalizer = "fedstack.io/job-outcome"
)

// Condition types of a stack. They follow the kstatus conventions.
const (
	// ConditionReady is true when the stack is applied and healthy in the clusters that it is placed in.
	ConditionReady = "Ready"
	// ConditionReconciling is true while the stack is expected to make progress without intervention.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is true when the stack cannot make progress without intervention.
	ConditionStalled = "Stalled"
)

// Condition reasons of a stack. If clusters are the cause, the reason is their State instead. During a
// rollout, it is the RolloutPhase.
const (
	// ReasonInvalidSpec means that the latest spec does not compile.
	ReasonInvalidSpec = "InvalidSpec"
	// ReasonWaitingForSource means that the source of a member cannot be read yet.
	ReasonWaitingForSource = "WaitingForSource"
	// ReasonNotPlaced means that the placement selects no cluster.
	ReasonNotPlaced = "NotPlaced"
	// ReasonHubError means that the controller failed to write to the hub for this stack.
	ReasonHubError = "HubError"
)
