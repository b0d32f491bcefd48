package join

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/kubefed/pkg/apis/core/common"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/internal/agent"
	"fedstack.io/fedstack/internal/cluster/footprint"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/util/text"
)

// uninstallTimeout outlasts the controller's own, so that its error is the one reported.
const uninstallTimeout = 40 * time.Second

// UnjoinOptions configures Unjoin.
type UnjoinOptions struct {
	// ConnectErr is why the Membership has no client for the cluster, if it has none.
	ConnectErr error
	// Force removes the cluster from the hub even if the hub's credential cannot be removed from the cluster.
	Force bool
	// Cleanup first has the controller remove every stack from the cluster.
	Cleanup bool
	// CleanupTimeout is how long to wait for that.
	CleanupTimeout time.Duration
}

// Unjoin removes the hub's credential from the cluster, and then the cluster from the hub.
func (m *Membership) Unjoin(ctx context.Context, options UnjoinOptions) error {
	if err := m.load(ctx); err != nil {
		return err
	}
	clusterErr := options.ConnectErr
	if clusterErr == nil {
		// The context must lead to the right cluster before anything is removed anywhere.
		_, clusterErr = m.identifyCluster(ctx)
	}
	detach := m.detachCluster
	if clusterErr != nil && m.hasAgent() {
		detach, clusterErr = m.detachThroughAgent, m.checkAgentIsConnected()
	}
	// A cleanup uses the hub's connection, which may work even if the user's does not.
	if options.Cleanup && (clusterErr == nil || options.Force) {
		if err := m.cleanUp(ctx, options.CleanupTimeout); err != nil {
			return err
		}
	}
	if clusterErr == nil {
		clusterErr = detach(ctx)
	}
	if clusterErr != nil {
		if !options.Force {
			return fmt.Errorf("%w. If the cluster is permanently gone, add --force", clusterErr)
		}
		fmt.Fprintf(m.Progress, "warning: the hub's ServiceAccount and protection policies may remain in cluster %s: %v\n", m.ClusterName, clusterErr)
	}
	if err := m.deleteIfExists(ctx, m.Hub, m.hubSecret("")); err != nil {
		return err
	}
	// The KubeFedCluster goes last, because it has the names that a second attempt needs.
	return m.deleteIfExists(ctx, m.Hub, m.kubeFedCluster)
}

// detachCluster removes what the hub needs in the cluster. The credential goes first, so that the controller cannot put back the rest.
func (m *Membership) detachCluster(ctx context.Context) error {
	installed := m.footprint()
	// After unjoin --force, only the cluster knows that it has an agent.
	if !m.isJoined() {
		installed.Agent = agent.DefaultName
		if hub, _ := m.hubOfAgent(ctx, installed); hub != m.HubName {
			installed.Agent = ""
		}
	}
	if err := m.deleteAll(ctx, slices.Concat(installed.Credential(), installed.AgentObjects())); err != nil {
		return err
	}
	return installed.Release(ctx, m.Cluster, m.DryRun, func(object client.Object, outcome string) { m.printOutcome(m.Cluster, object, outcome) })
}

func (m *Membership) uninstallState() string {
	return m.kubeFedCluster.Annotations[footprint.UninstallAnnotation]
}

// checkAgentIsConnected goes by the status, which an earlier attempt to uninstall has made useless.
func (m *Membership) checkAgentIsConnected() error {
	isReady := func(condition kubefedv1.ClusterCondition) bool {
		return condition.Type == common.ClusterReady && condition.Status == corev1.ConditionTrue
	}
	if m.uninstallState() != "" || slices.ContainsFunc(m.kubeFedCluster.Status.Conditions, isReady) {
		return nil
	}
	return fmt.Errorf("neither you nor the hub can reach cluster %s: name its context with --cluster-context, or wait for its agent", m.ClusterName)
}

// detachThroughAgent has the controller do what detachCluster does.
func (m *Membership) detachThroughAgent(ctx context.Context) error {
	m.printProgress(m.ClusterName, "removing the agent and its permissions, through the hub")
	if m.DryRun || m.uninstallState() == footprint.UninstallDone {
		return nil
	}
	if err := hubclient.PatchAnnotation(ctx, m.Hub, m.kubeFedCluster, footprint.UninstallAnnotation, footprint.UninstallRequested); err != nil {
		return fmt.Errorf("marking cluster %s for removal: %w", m.ClusterName, err)
	}
	err := wait.PollUntilContextTimeout(ctx, hubPollInterval, uninstallTimeout, false, func(ctx context.Context) (bool, error) {
		err := m.Hub.Get(ctx, client.ObjectKeyFromObject(m.kubeFedCluster), m.kubeFedCluster)
		return m.uninstallState() != footprint.UninstallRequested, err
	})
	switch state := m.uninstallState(); {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the controller has not removed the agent within %s: check that it is running, and run unjoin again", uninstallTimeout)
	case err != nil:
		return err
	case state == "":
		return fmt.Errorf("cluster %s has been joined again meanwhile", m.ClusterName)
	case state != footprint.UninstallDone:
		return fmt.Errorf("the controller cannot remove the agent: %s", text.Line(state))
	}
	return nil
}
