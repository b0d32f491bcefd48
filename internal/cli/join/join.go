package join

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/cluster/footprint"
	"fedstack.io/fedstack/internal/gateway/tunnel"
	"fedstack.io/fedstack/internal/hub/hubclient"
)

const (
	pollInterval = 50 * time.Millisecond
	// tokenTimeout is how long the cluster may take to write a token into a new Secret.
	tokenTimeout = 30 * time.Second
)

// Options configures Join.
type Options struct {
	// Config is how the user reaches the cluster. The hub gets its address, and its TLS and proxy settings.
	Config *rest.Config
	// Endpoint replaces that address, for a hub that reaches the cluster another way.
	Endpoint string
	// CABundle replaces the certificate authority in Config, and turns verification on if Config has it off.
	CABundle []byte
	// ServerName replaces the TLS server name in Config, unless it is nil.
	ServerName *string
	// SkipEndpointCheck verifies the token at the address in Config, and not at Endpoint.
	SkipEndpointCheck bool
	// SecretName overrides the name of the Secret on the hub that stores the token.
	SecretName string
	// Labels are added to the KubeFedCluster.
	Labels map[string]string
	// ErrorOnExisting makes Join fail if the cluster is joined, or if any part of the credential exists.
	ErrorOnExisting bool
	// TokenTTL is the lifetime of the token, where 0 means that it does not expire. Nil keeps the setting of an earlier join.
	TokenTTL *time.Duration
}

// Join creates a credential for the hub in the cluster, verifies it, and only then registers the cluster on the hub.
// If it fails, it deletes what it has created. Every step can be repeated, so a join that was killed is finished by the next.
func (m *Membership) Join(ctx context.Context, options Options) error {
	if err := m.load(ctx); err != nil {
		return err
	}
	clusterID, err := m.preflight(ctx, options)
	if err != nil {
		return err
	}
	target, err := newTarget(m.kubeFedCluster.Spec, options)
	if err != nil {
		return err
	}
	if warning := tlsWarning(target.Spec); warning != "" {
		m.Warn(warning)
	}
	target.ID = types.UID(clusterID)
	hubSecret := m.hubSecret(options.SecretName)
	target.Spec.SecretRef.Name = hubSecret.Name
	if err := m.Hub.Get(ctx, client.ObjectKeyFromObject(hubSecret), hubSecret); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading the Secret %s from the hub: %w", hubSecret.Name, err)
	}
	account := m.footprint().ServiceAccount()
	renewal := connection.Renewal{
		Account: client.ObjectKey{Namespace: account.Namespace, Name: account.Name},
		TTL:     ptr.Deref(options.TokenTTL, connection.RenewalOf(hubSecret).TTL),
	}

	if err := m.connect(ctx, target, hubSecret, renewal, options); err != nil {
		return errors.Join(err, m.deleteCreated(ctx))
	}
	// Once the hub has a token that expires, one from an earlier join that does not can be revoked.
	if renewal.TTL > 0 {
		if err := m.deleteIfExists(ctx, m.Cluster, m.footprint().TokenSecret().Object); err != nil {
			return err
		}
	}
	return m.removeAgent(ctx)
}

// connect takes the steps that a failure undoes.
func (m *Membership) connect(ctx context.Context, target connection.Target, hubSecret *corev1.Secret, renewal connection.Renewal, options Options) error {
	if err := m.createServiceAccount(ctx); err != nil {
		return err
	}
	token, err := m.issueToken(ctx, renewal)
	if err != nil {
		return err
	}
	if !m.DryRun {
		target.Token = token.Status.Token
		if err := verifyToken(ctx, target, m.footprint().AccessibleNamespaces(), options); err != nil {
			return err
		}
	}

	// A cluster that was joined before keeps its new credential from the first write that may have put it to use.
	wasJoined, secretInUse := m.isJoined(), m.kubeFedCluster.Spec.SecretRef.Name == hubSecret.Name
	// The hub leaves the agent as soon as it has a token, so it must have the address first.
	if m.hasAgent() && secretInUse {
		if err := m.register(ctx, target, options.Labels, m.footprint().Agent); err != nil {
			return err
		}
	}
	err = m.createOrUpdate(ctx, m.Hub, hubSecret, func() {
		hubSecret.Data = tunnel.Registration{}.StoredIn(hubSecret.Data)
		renewal.Store(hubSecret, token, time.Now())
	})
	if secretInUse && !isRejected(err) {
		m.created = nil
	}
	if err != nil {
		return err
	}
	err = m.register(ctx, target, options.Labels, m.footprint().Agent)
	if wasJoined && !isRejected(err) {
		m.created = nil
	}
	return err
}

// preflight makes every check that is possible before anything is written.
func (m *Membership) preflight(ctx context.Context, options Options) (clusterID string, err error) {
	// An error is ignored here, because a user can join clusters without permission to read namespaces on the hub.
	installed, err := exists(ctx, m.Hub, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: m.SystemNamespace}})
	if err == nil && !installed {
		return "", fmt.Errorf("the hub has no namespace %s: run fedstackctl init, or check --kubefed-namespace", m.SystemNamespace)
	}
	clusterID, err = m.identifyCluster(ctx)
	if err != nil {
		return "", err
	}
	if err := m.checkOtherClusters(ctx, clusterID, m.hubSecret(options.SecretName).Name); err != nil {
		return "", err
	}
	if options.ErrorOnExisting {
		if err := m.checkNothingExists(ctx); err != nil {
			return "", err
		}
	}
	return clusterID, nil
}

// checkOtherClusters fails if another KubeFedCluster stands for the same cluster, or uses the same Secret.
func (m *Membership) checkOtherClusters(ctx context.Context, clusterID, secretName string) error {
	var clusters kubefedv1.KubeFedClusterList
	if err := m.Hub.List(ctx, &clusters, client.InNamespace(m.SystemNamespace)); err != nil {
		return fmt.Errorf("listing the joined clusters: %w", err)
	}
	for _, other := range clusters.Items {
		if other.Name == m.ClusterName {
			continue
		}
		if clusterID != "" && other.Annotations[v1alpha1.ClusterIDAnnotation] == clusterID {
			return fmt.Errorf("this cluster is already joined as %s: use that name, or unjoin it first", other.Name)
		}
		if other.Spec.SecretRef.Name == secretName {
			return fmt.Errorf("the Secret %s stores the token of cluster %s: choose another with --secret-name", secretName, other.Name)
		}
	}
	return nil
}

func (m *Membership) checkNothingExists(ctx context.Context) error {
	if m.isJoined() {
		return fmt.Errorf("cluster %s is already joined: to update it, leave out --error-on-existing", m.ClusterName)
	}
	if m.Cluster == nil {
		return nil
	}
	for _, desired := range m.footprint().Credential() {
		found, err := exists(ctx, m.Cluster, desired.Object)
		if err != nil {
			return err
		}
		if found {
			return fmt.Errorf("%s already exists in cluster %s: to reuse it, leave out --error-on-existing",
				describe(m.Cluster, desired.Object), m.ClusterName)
		}
	}
	return nil
}

// createServiceAccount creates the hub's ServiceAccount in the cluster, with its permissions.
func (m *Membership) createServiceAccount(ctx context.Context) error {
	if !m.footprint().IsNamespaceScoped() {
		if err := m.createSystemNamespace(ctx); err != nil {
			return err
		}
	}
	return m.createAll(ctx, m.footprint().Access())
}

func (m *Membership) systemNamespace() footprint.Desired {
	return footprint.Desired{Object: &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: m.SystemNamespace}}, Mutate: func() {}}
}

func (m *Membership) createSystemNamespace(ctx context.Context) error {
	// The namespace stays, as it does on unjoin. Other hubs may use it, and its deletion would block the next attempt.
	defer func(before []createdObject) { m.created = before }(m.created)
	return m.createAll(ctx, []footprint.Desired{m.systemNamespace()})
}

// issueToken returns a token for the hub's ServiceAccount, in the status of a TokenRequest. In a dry run the token is empty.
func (m *Membership) issueToken(ctx context.Context, renewal connection.Renewal) (*authenticationv1.TokenRequest, error) {
	request := renewal.Request()
	if renewal.TTL <= 0 {
		token, err := m.createLongLivedToken(ctx)
		request.Status.Token = token
		return request, err
	}
	if m.DryRun {
		return request, nil
	}
	account := &corev1.ServiceAccount{ObjectMeta: m.footprint().ServiceAccount()}
	if err := m.Cluster.SubResource("token").Create(ctx, account, request); err != nil {
		return nil, fmt.Errorf("requesting a token for %s: %w", describe(m.Cluster, account), err)
	}
	if granted := connection.Lifetime(request); granted < renewal.TTL.Truncate(time.Second) {
		m.Warn(fmt.Sprintf("cluster %s limits tokens to %s, which is less than the %s of --token-ttl. The controller renews the token sooner, "+
			"and you must join again if it is down until the token expires", m.ClusterName, granted, renewal.TTL))
	}
	return request, nil
}

func (m *Membership) createLongLivedToken(ctx context.Context) (string, error) {
	desired := m.footprint().TokenSecret()
	if err := m.createOrUpdate(ctx, m.Cluster, desired.Object, desired.Mutate); err != nil {
		return "", err
	}
	if m.DryRun {
		return "", nil
	}
	secret := &corev1.Secret{}
	err := wait.PollUntilContextTimeout(ctx, pollInterval, tokenTimeout, true, func(ctx context.Context) (bool, error) {
		err := m.Cluster.Get(ctx, client.ObjectKeyFromObject(desired.Object), secret)
		return len(secret.Data[corev1.ServiceAccountTokenKey]) > 0, err
	})
	if err != nil {
		return "", fmt.Errorf("waiting for cluster %s to write a token into %s: %w. Check that its kube-controller-manager is running",
			m.ClusterName, describe(m.Cluster, desired.Object), err)
	}
	return string(secret.Data[corev1.ServiceAccountTokenKey]), nil
}

// register creates or updates the KubeFedCluster. It also cancels an unfinished unjoin.
func (m *Membership) register(ctx context.Context, target connection.Target, labels map[string]string, agentName string) error {
	cluster := m.kubeFedCluster
	return m.createOrUpdate(ctx, m.Hub, cluster, func() {
		cluster.Spec = target.Spec
		hubclient.SetAnnotation(cluster, connection.ServerNameAnnotation, target.ServerName)
		hubclient.SetAnnotation(cluster, v1alpha1.HubNameAnnotation, m.HubName)
		hubclient.SetAnnotation(cluster, v1alpha1.ClusterIDAnnotation, string(target.ID))
		hubclient.SetAnnotation(cluster, v1alpha1.NamespacesAnnotation, strings.Join(m.Namespaces, ","))
		hubclient.SetAnnotation(cluster, v1alpha1.DrainAnnotation, "")
		hubclient.SetAnnotation(cluster, footprint.UninstallAnnotation, "")
		hubclient.SetAnnotation(cluster, v1alpha1.AgentAnnotation, agentName)
		for key, value := range labels {
			metav1.SetMetaDataLabel(&cluster.ObjectMeta, key, value)
		}
	})
}
