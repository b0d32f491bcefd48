package gateway

import (
	"maps"
	"testing"

	"fedstack.io/fedstack/internal/gateway"
	"fedstack.io/fedstack/internal/gateway/tunnel"
)

func TestOnlyASignedLeaseNamesAPeer(t *testing.T) {
	key, peer := []byte("signing key"), gateway.Peer{Address: "127.0.0.1:8082", Key: tunnel.NewKey().Public()}
	signed := annotationsOf(peer, key)
	if got := peerIn(signed, key); got != peer {
		t.Errorf("got %+v, want %+v", got, peer)
	}
	if got := peerIn(signed, []byte("another key")); got != (gateway.Peer{}) {
		t.Errorf("with another key, got %+v", got)
	}
	for annotation := range signed {
		forged := maps.Clone(signed)
		forged[annotation] += "0"
		if got := peerIn(forged, key); got != (gateway.Peer{}) {
			t.Errorf("with a changed %s, got %+v", annotation, got)
		}
	}
}
