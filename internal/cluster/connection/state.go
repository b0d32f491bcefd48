package connection

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"reflect"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fedstack.io/fedstack/internal/kube/apiproxy"
	"fedstack.io/fedstack/internal/util/text"
)

// Health is the outcome of probing a cluster.
type Health int

const (
	// Unprobed clusters have neither responded nor failed yet.
	Unprobed Health = iota
	// Healthy clusters have a Connection.
	Healthy
	// Unhealthy clusters respond, but are not ready or refuse the credential.
	Unhealthy
	// Offline clusters do not respond.
	Offline
	// Malformed clusters cannot be used until their KubeFedCluster or its Secret is fixed.
	Malformed
)

// State is what is known about a cluster. The zero value is Unprobed.
type State struct {
	Health Health
	// Message says why the cluster is not Healthy.
	Message string
	Info    ServerInfo
	// Connection is set while the cluster is Healthy.
	Connection *Connection
}

func (s State) equal(other State) bool {
	return s.Health == other.Health && s.Message == other.Message && s.Connection == other.Connection && reflect.DeepEqual(s.Info, other.Info)
}

// unusable returns the State of a cluster whose Target gives no configuration.
func unusable(err error) State {
	if _, isOffline := errors.AsType[offlineError](err); isOffline {
		return State{Health: Offline, Message: err.Error()}
	}
	return State{Health: Malformed, Message: text.Line(err.Error())}
}

// certificateTimes matches the end of crypto/x509's message about an expired certificate.
var certificateTimes = regexp.MustCompile(`: current time .*`)

// diagnose classifies the error of a failed probe. The message stays the same for as long as the failure does:
// a port number or a time in it would rewrite every status on every probe.
func diagnose(err error, target Target) (Health, string) {
	var (
		identityErr identityError
		status      apierrors.APIStatus
		netErr      net.Error
		socketErr   *net.OpError
		requestErr  *url.Error
	)
	switch {
	case errors.As(err, &identityErr):
		return Malformed, identityErr.Error()
	case apiproxy.IsUnreachable(err):
		// The agent's message says why.
	case apierrors.IsUnauthorized(err) && target.Agent != nil:
		return Unhealthy, "the cluster refuses the agent's token; restart the agent with a valid one"
	case apierrors.IsUnauthorized(err):
		return Unhealthy, "the cluster refuses the hub's token; run fedstackctl join again to replace it"
	case errors.As(err, &status):
		return Unhealthy, fmt.Sprintf("the cluster is not ready (HTTP %d)", status.Status().Code)
	case errors.As(err, &netErr) && netErr.Timeout():
		return Offline, "the cluster does not answer in time"
	case errors.As(err, &socketErr):
		err = socketErr.Err
	case errors.As(err, &requestErr):
		err = requestErr.Err
	}
	return Offline, "the cluster cannot be reached: " + certificateTimes.ReplaceAllString(err.Error(), "")
}
