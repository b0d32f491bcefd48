package join

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/footprint"
	"fedstack.io/fedstack/internal/util/text"
)

var invalidInHubName = regexp.MustCompile(`[^a-z0-9.-]+`)

// Membership is the relation between one cluster and one hub.
type Membership struct {
	ClusterName string
	// SystemNamespace is the same on the hub and in the cluster.
	SystemNamespace string
	// Namespaces limits the hub's access to these namespaces of the cluster. If it is empty, the hub has full access.
	Namespaces []string
	// HubName identifies the hub in the cluster. It defaults to the name from an earlier join, and then to one made from HubContext.
	HubName string
	// HubContext is the name of the hub's context in the kubeconfig.
	HubContext string

	Hub client.Client
	// Cluster is nil if the user cannot reach the cluster.
	Cluster client.Client
	DryRun  bool
	// Progress gets a line for each object that is written.
	Progress io.Writer
	// Warn tells the user of something that is allowed, but probably not wanted.
	Warn func(message string)

	// kubeFedCluster has no resource version if the cluster is not joined.
	kubeFedCluster *kubefedv1.KubeFedCluster
	// created is what a failed join must delete, oldest first.
	created []createdObject
}

// load reads the cluster's KubeFedCluster, and merges what an earlier join recorded there into HubName and Namespaces.
func (m *Membership) load(ctx context.Context) error {
	if problems := validation.IsDNS1123Subdomain(m.ClusterName); len(problems) > 0 {
		return fmt.Errorf("%q is not a valid cluster name: %s", m.ClusterName, problems[0])
	}
	m.kubeFedCluster = &kubefedv1.KubeFedCluster{ObjectMeta: m.inSystemNamespace(m.ClusterName)}
	err := m.Hub.Get(ctx, client.ObjectKeyFromObject(m.kubeFedCluster), m.kubeFedCluster)
	if meta.IsNoMatchError(err) {
		return errors.New("FedStack is not installed on the hub: run fedstackctl init")
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading the KubeFedCluster %s from the hub: %w", m.ClusterName, err)
	}
	if err := m.resolveHubName(); err != nil {
		return err
	}
	return m.resolveNamespaces()
}

func (m *Membership) resolveHubName() error {
	recorded := m.kubeFedCluster.Annotations[v1alpha1.HubNameAnnotation]
	if recorded != "" && m.HubName != "" && recorded != m.HubName {
		return fmt.Errorf("cluster %s knows this hub as %q, not %q: leave out --host-cluster-name", m.ClusterName, recorded, m.HubName)
	}
	// The contexts of managed clusters have names like arn:aws:eks:…/hub.
	fromContext := strings.Trim(invalidInHubName.ReplaceAllString(strings.ToLower(m.HubContext), "-"), "-.")
	m.HubName = cmp.Or(m.HubName, recorded, fromContext)
	if problems := validation.IsDNS1123Subdomain(m.HubName); len(problems) > 0 {
		return fmt.Errorf("%q is not a valid name for the hub: set --host-cluster-name to a name of lowercase letters, digits, dashes and dots", m.HubName)
	}
	return nil
}

// resolveNamespaces lets a second join add namespaces, but not take any away.
func (m *Membership) resolveNamespaces() error {
	for _, namespace := range m.Namespaces {
		if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
			return fmt.Errorf("--namespaces: %q is not a valid namespace name: %s", namespace, problems[0])
		}
	}
	recorded := footprint.Of(m.kubeFedCluster).Namespaces
	coversRecorded := len(recorded) > 0 && sets.New(m.Namespaces...).HasAll(recorded...)
	if m.isJoined() && m.footprint().IsNamespaceScoped() && !coversRecorded {
		return fmt.Errorf("cluster %s is joined with more access than --namespaces grants: to reduce it, unjoin the cluster first", m.ClusterName)
	}
	// The recorded namespaces stay in front, because the first one contains the ServiceAccount.
	merged := recorded
	for _, namespace := range m.Namespaces {
		if !slices.Contains(merged, namespace) {
			merged = append(merged, namespace)
		}
	}
	m.Namespaces = merged
	return nil
}

func (m *Membership) isJoined() bool { return m.kubeFedCluster.ResourceVersion != "" }

// footprint has the agent that the KubeFedCluster names, if any.
func (m *Membership) footprint() footprint.Footprint {
	return footprint.Footprint{
		Cluster: m.ClusterName, Hub: m.HubName, SystemNamespace: m.SystemNamespace, Namespaces: m.Namespaces,
		Agent: m.kubeFedCluster.Annotations[v1alpha1.AgentAnnotation],
	}
}

func (m *Membership) hasAgent() bool { return m.footprint().Agent != "" }

func (m *Membership) inSystemNamespace(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: m.SystemNamespace, Name: name}
}

// hubSecret names the Secret on the hub that stores the cluster's token. The default name has no random part, so that
// a join that is interrupted and repeated leaves no second Secret.
func (m *Membership) hubSecret(chosenName string) *corev1.Secret {
	defaultName := text.Fit("fedstack-cluster-"+m.ClusterName, validation.DNS1123SubdomainMaxLength)
	return &corev1.Secret{ObjectMeta: m.inSystemNamespace(cmp.Or(chosenName, m.kubeFedCluster.Spec.SecretRef.Name, defaultName))}
}

// identifyCluster returns the UID of kube-system, which identifies a cluster at whatever address it is reached. It fails if
// a different cluster is joined under this name. The ID may be empty for a user who has access to only some namespaces.
func (m *Membership) identifyCluster(ctx context.Context) (clusterID string, err error) {
	recorded := m.kubeFedCluster.Annotations[v1alpha1.ClusterIDAnnotation]
	if m.Cluster == nil {
		return recorded, nil
	}
	kubeSystem := &corev1.Namespace{}
	err = m.Cluster.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, kubeSystem)
	if apierrors.IsForbidden(err) && m.footprint().IsNamespaceScoped() {
		return recorded, nil
	}
	if err != nil {
		return "", fmt.Errorf("contacting cluster %s: %w", m.ClusterName, err)
	}
	if recorded != "" && recorded != string(kubeSystem.UID) {
		return "", fmt.Errorf("the name %s belongs to another cluster, at %s: check the name and --cluster-context",
			m.ClusterName, cmp.Or(m.kubeFedCluster.Spec.APIEndpoint, "the other end of its agent's tunnel"))
	}
	return string(kubeSystem.UID), nil
}
