// Package tunnel is the protocol between an agent and the hub's gateway, and between two replicas of the gateway.
// It touches only the connections that it dials or is given, and imports little, because the agent must stay small.
//
// A tunnel has three layers. A WebSocket gets through proxies and Ingresses. Inside it, mutual TLS 1.3 authenticates
// both ends by their Ed25519 keys, with no certificate authority and no expiry. Inside that, yamux carries streams.
//
// The dialer names the key that it expects in the TLS server name. After the TLS handshake it sends a greeting, and
// the gateway admits or refuses it. Both messages pass between releases, so their fields may only be added to.
package tunnel
