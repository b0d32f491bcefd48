package agent

import (
	"slices"
	"time"

	"fedstack.io/fedstack/internal/gateway/tunnel"
)

// keysField is the one entry of its Secret that the agent writes.
const keysField = "keys"

// keyring is the agent's keys, as it stores them. They never leave the cluster.
type keyring struct {
	Current tunnel.PrivateKey `json:"current"`
	Created time.Time         `json:"created"`
	// TokenHash identifies the join token that the settings had when the current key was made.
	TokenHash string `json:"joinTokenSHA256"`
	// Previous is newest first. The hub may know one of these and not the current key yet, or no longer after a restore.
	Previous []tunnel.PrivateKey `json:"previous,omitempty"`
}

// suits reports whether the agent may dial with these keys. Each join gets a new key, since the last may be stolen.
func (k keyring) suits(settings Settings) bool {
	return k.Current.Public() != "" && k.TokenHash == tunnel.HashToken(settings.JoinToken)
}

// rotated returns the keyring with a new current key.
func (k keyring) rotated(settings Settings, now time.Time) keyring {
	previous := slices.DeleteFunc(slices.Concat([]tunnel.PrivateKey{k.Current}, k.Previous), func(key tunnel.PrivateKey) bool { return key.Public() == "" })
	return keyring{
		Current: tunnel.NewKey(), Created: now.UTC(), TokenHash: tunnel.HashToken(settings.JoinToken),
		Previous: previous[:min(len(previous), tunnel.MaxPreviousKeys)],
	}
}
