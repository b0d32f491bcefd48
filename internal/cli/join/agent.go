package join

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/agent"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/cluster/footprint"
	"fedstack.io/fedstack/internal/gateway/tunnel"
	"fedstack.io/fedstack/internal/hub/hubclient"
)

// AgentOptions configure JoinAgent, along with the SecretName, Labels and ErrorOnExisting of Options.
type AgentOptions struct {
	// Gateway and Proxy are URLs, as in agent.Settings.
	Gateway, Proxy string
	// Image is empty if the user runs the agent.
	Image string
	// Name defaults to that from an earlier join, and then to agent.DefaultName.
	Name string
	// TokenTTL is how long the join token can be used.
	TokenTTL time.Duration
}

// AgentResult says what is left to do.
type AgentResult struct {
	footprint.Footprint
	// Manifests is what must be applied to the cluster, if the Membership has no client for it.
	Manifests []client.Object
	// Switching is true if the hub goes on with its token until the agent has connected.
	Switching bool
}

// JoinAgent gives a cluster an agent with a new join token, and registers both on the hub. Whatever the hub had for
// the cluster goes on working until the agent uses that token. Every step can be repeated.
func (m *Membership) JoinAgent(ctx context.Context, options Options, agentOptions AgentOptions) (result AgentResult, err error) {
	if err := m.load(ctx); err != nil {
		return result, err
	}
	clusterID, err := m.preflight(ctx, options)
	if err != nil {
		return result, err
	}
	hubSecret := m.hubSecret(options.SecretName)
	if result.Footprint, err = m.agentFootprint(ctx, agentOptions.Name, hubSecret.Name); err != nil {
		return result, err
	}
	target, err := m.recordedTarget(options)
	if err != nil {
		return result, err
	}
	target.ID, target.Spec.SecretRef.Name = types.UID(clusterID), hubSecret.Name
	if err := m.Hub.Get(ctx, client.ObjectKeyFromObject(hubSecret), hubSecret); client.IgnoreNotFound(err) != nil {
		return result, fmt.Errorf("reading the Secret %s from the hub: %w", hubSecret.Name, err)
	}
	result.Switching = m.isJoined() && len(hubSecret.Data[connection.TokenKey]) > 0
	if result.Switching {
		if err := m.makeTokenRevocable(ctx, hubSecret); err != nil {
			return result, err
		}
	}

	// The hub comes first. An agent with settings that the hub does not know would lose the tunnel that it has.
	wasJoined := m.isJoined()
	settings := agent.Settings{Cluster: m.ClusterName, Gateway: agentOptions.Gateway, Proxy: agentOptions.Proxy}
	err = m.issueJoinToken(ctx, hubSecret, &settings, agentOptions.TokenTTL)
	if err == nil {
		err = m.register(ctx, target, options.Labels, result.Agent)
	}
	if err == nil {
		result.Manifests, err = m.installAgent(ctx, result.Footprint, settings, agentOptions.Image)
	}
	// A cluster that was joined before may be using what has been created, and so it stays.
	if err != nil && !wasJoined {
		return result, errors.Join(err, m.deleteCreated(ctx))
	}
	return result, err
}

// agentFootprint refuses names that would cut the cluster off, from this hub or from another.
func (m *Membership) agentFootprint(ctx context.Context, agentName, secretName string) (footprint.Footprint, error) {
	desired := m.footprint()
	switch recordedSecret := m.kubeFedCluster.Spec.SecretRef.Name; {
	case m.isJoined() && secretName != recordedSecret:
		return desired, fmt.Errorf("cluster %s is joined with the Secret %s: leave out --secret-name", m.ClusterName, recordedSecret)
	case m.hasAgent() && agentName != "" && agentName != desired.Agent:
		return desired, fmt.Errorf("the agent of cluster %s is named %s: leave out --agent-name", m.ClusterName, desired.Agent)
	}
	desired.Agent = cmp.Or(agentName, desired.Agent, agent.DefaultName)
	if m.Cluster == nil {
		return desired, nil
	}
	switch hub, err := m.hubOfAgent(ctx, desired); {
	case err != nil:
		return desired, err
	case hub != "" && hub != m.HubName:
		return desired, fmt.Errorf("the agent %s in cluster %s belongs to the hub %q: choose another name with --agent-name", desired.Agent, m.ClusterName, hub)
	}
	return desired, nil
}

// hubOfAgent is empty if the cluster has no such agent.
func (m *Membership) hubOfAgent(ctx context.Context, of footprint.Footprint) (string, error) {
	secret := of.AgentSecret(agent.Settings{}).Object
	if err := m.Cluster.Get(ctx, client.ObjectKeyFromObject(secret), secret); client.IgnoreNotFound(err) != nil {
		return "", fmt.Errorf("reading %s: %w", describe(m.Cluster, secret), err)
	}
	return secret.GetAnnotations()[v1alpha1.HubNameAnnotation], nil
}

// recordedTarget is what the KubeFedCluster says of the API server. With an agent, that only helps users to find it.
func (m *Membership) recordedTarget(options Options) (connection.Target, error) {
	if m.isJoined() || options.Config == nil {
		return connection.TargetOf(m.kubeFedCluster, nil), nil
	}
	return newTarget(m.kubeFedCluster.Spec, options)
}

// makeTokenRevocable replaces a token that expires. Only deleting its ServiceAccount revokes such a token, and that
// must not wait until the agent runs as the same account.
func (m *Membership) makeTokenRevocable(ctx context.Context, hubSecret *corev1.Secret) error {
	renewal := connection.RenewalOf(hubSecret)
	switch {
	case renewal.TTL == 0:
		return nil
	case m.Cluster == nil:
		m.Warn(fmt.Sprintf("the hub's token cannot be revoked without access to the cluster. The hub will discard it, and it expires within %s", renewal.TTL))
		return nil
	}
	if err := m.deleteIfExists(ctx, m.Cluster, m.footprint().Access()[0].Object); err != nil {
		return err
	}
	if err := m.createServiceAccount(ctx); err != nil {
		return err
	}
	token, err := m.issueToken(ctx, connection.Renewal{})
	if err != nil {
		return err
	}
	return m.createOrUpdate(ctx, m.Hub, hubSecret, func() { connection.Renewal{}.Store(hubSecret, token, time.Now()) })
}

// issueJoinToken stores the hash of a new join token on the hub, and completes the agent's settings.
func (m *Membership) issueJoinToken(ctx context.Context, hubSecret *corev1.Secret, settings *agent.Settings, ttl time.Duration) error {
	return m.createOrUpdate(ctx, m.Hub, hubSecret, func() {
		// A KubeFedCluster that was deleted by hand may have left its Secret.
		if !m.isJoined() {
			hubSecret.Data = nil
		}
		registration, token := tunnel.RegistrationIn(hubSecret.Data).WithJoinToken(time.Now().Add(ttl))
		hubSecret.Data = registration.StoredIn(hubSecret.Data)
		settings.JoinToken, settings.GatewayKey = token, registration.NextGatewayKey.Public()
	})
}

// installAgent creates the agent's objects, or returns them if there is no client for the cluster.
func (m *Membership) installAgent(ctx context.Context, desired footprint.Footprint, settings agent.Settings, image string) (manifests []client.Object, err error) {
	objects := slices.Concat(desired.Access(), desired.AgentRBAC(), []footprint.Desired{desired.AgentSecret(settings)})
	if image != "" {
		objects = append(objects, desired.AgentDeployment(image))
	}
	if m.Cluster != nil {
		if err := m.createSystemNamespace(ctx); err != nil {
			return nil, err
		}
		return nil, m.createAll(ctx, objects)
	}
	for _, object := range slices.Insert(objects, 0, m.systemNamespace()) {
		object.Mutate()
		manifests = append(manifests, object.Object)
	}
	return manifests, nil
}

// removeAgent finishes the switch back to a token. The annotation goes last, since a second attempt needs the name.
func (m *Membership) removeAgent(ctx context.Context) error {
	if !m.hasAgent() {
		return nil
	}
	if err := m.deleteAll(ctx, m.footprint().AgentObjects()); err != nil {
		return err
	}
	return m.createOrUpdate(ctx, m.Hub, m.kubeFedCluster, func() {
		hubclient.SetAnnotation(m.kubeFedCluster, v1alpha1.AgentAnnotation, "")
		hubclient.SetAnnotation(m.kubeFedCluster, v1alpha1.AgentVersionAnnotation, "")
	})
}
