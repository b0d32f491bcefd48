package tunnel

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"time"
)

// These are the keys of a Registration in a cluster's Secret on the hub.
const (
	gatewayKeyField     = "gateway-key"
	agentKeyField       = "agent-public-key"
	nextGatewayKeyField = "next-gateway-key"
	tokenHashField      = "join-token-sha256"
	tokenExpiryField    = "join-token-expiry"
)

const (
	errNotRegistered RefusedError = "the agent's key is not the cluster's, and its join token has been used or replaced: run fedstackctl join --agent again"
	errTokenExpired  RefusedError = "the join token has expired: run fedstackctl join --agent again"
)

// Registration is all that the hub knows of one cluster's agent. None of it opens the cluster's API server, or passes
// for the agent. The zero value admits nobody.
type Registration struct {
	// GatewayKey is the gateway's key for this cluster alone. It and AgentKey are empty until an agent has connected.
	GatewayKey PrivateKey
	AgentKey   PublicKey

	// NextGatewayKey goes with a join token that has not been used. It replaces GatewayKey once the agent dials it.
	NextGatewayKey PrivateKey
	TokenHash      string
	TokenExpiry    time.Time
}

// RegistrationIn reads the data of a cluster's Secret. A token whose expiry cannot be parsed has expired.
func RegistrationIn(data map[string][]byte) Registration {
	expiry, _ := time.Parse(time.RFC3339, string(data[tokenExpiryField]))
	return Registration{
		GatewayKey: PrivateKey(data[gatewayKeyField]), AgentKey: PublicKey(data[agentKeyField]),
		NextGatewayKey: PrivateKey(data[nextGatewayKeyField]), TokenHash: string(data[tokenHashField]), TokenExpiry: expiry,
	}
}

// StoredIn returns the data of a cluster's Secret, with the registration in place of any earlier one.
func (r Registration) StoredIn(data map[string][]byte) map[string][]byte {
	fields := map[string]string{
		gatewayKeyField: string(r.GatewayKey), agentKeyField: string(r.AgentKey),
		nextGatewayKeyField: string(r.NextGatewayKey), tokenHashField: r.TokenHash, tokenExpiryField: "",
	}
	if r.TokenHash != "" {
		fields[tokenExpiryField] = r.TokenExpiry.UTC().Format(time.RFC3339)
	}
	stored := map[string][]byte{}
	for field, value := range data {
		if _, isOurs := fields[field]; !isOurs {
			stored[field] = value
		}
	}
	for field, value := range fields {
		if value != "" {
			stored[field] = []byte(value)
		}
	}
	return stored
}

// WithJoinToken adds a new join token, in place of any unused one. The registered agent goes on working.
func (r Registration) WithJoinToken(expiry time.Time) (_ Registration, token string) {
	token = rand.Text()
	// An agent that has been given the next key, but has yet to connect, must still find it.
	r.NextGatewayKey, r.TokenHash, r.TokenExpiry = cmp.Or(r.NextGatewayKey, NewKey()), HashToken(token), expiry
	return r, token
}

// GatewayKeys returns the keys that an agent may dial.
func (r Registration) GatewayKeys() []PrivateKey { return []PrivateKey{r.GatewayKey, r.NextGatewayKey} }

// Admit refuses a caller, or returns the registration that must be stored before it is let in.
func (r Registration) Admit(caller Caller, now time.Time) (Registration, error) {
	dialedNext := caller.Dialed == r.NextGatewayKey.Public()
	switch {
	case r.AgentKey != "" && caller.Holds(r.AgentKey):
	case !dialedNext || HashToken(caller.JoinToken) != r.TokenHash:
		return r, errNotRegistered
	case !now.Before(r.TokenExpiry):
		return r, errTokenExpired
	}
	if dialedNext {
		return Registration{GatewayKey: r.NextGatewayKey, AgentKey: caller.Key}, nil
	}
	r.AgentKey = caller.Key
	return r, nil
}

// HashToken identifies a join token without revealing it.
func HashToken(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}
