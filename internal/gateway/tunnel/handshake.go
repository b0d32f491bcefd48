package tunnel

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/hashicorp/yamux"

	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/util/timing"
)

const (
	// bindingLabel derives a value from a TLS connection that no other has, so that a signature cannot be replayed.
	bindingLabel = "EXPORTER-fedstack-tunnel-previous-key"
	// MaxPreviousKeys is how many earlier keys a dialer can prove that it has.
	MaxPreviousKeys  = 3
	maxVersionLength = 64
)

var errUnknownKey = RefusedError("the gateway does not have the key that is expected of it: " +
	"the cluster has been unjoined or joined again, or the URL leads to another hub")

// RefusedError says why the gateway does not admit a dialer. The dialer is told its text.
type RefusedError string

func (e RefusedError) Error() string { return string(e) }

// Credentials are what a dialer presents, and whom it presents them to.
type Credentials struct {
	// Gateway is the key that the other end must have.
	Gateway PublicKey
	Key     PrivateKey
	// PreviousKeys and JoinToken can each have Key registered, if the gateway does not know it yet.
	PreviousKeys []PrivateKey
	JoinToken    string
	// Version is that of the dialer's program.
	Version string
}

type greeting struct {
	Version   string `json:"version,omitempty"`
	JoinToken string `json:"joinToken,omitempty"`
	// Signatures has the connection's binding, signed with each previous key.
	Signatures [][]byte `json:"signatures,omitempty"`
}

type reply struct {
	Refusal RefusedError `json:"refusal,omitempty"`
}

// Caller is a dialer that has shown that it has Key, and has yet to be admitted.
type Caller struct {
	Key PublicKey
	// Dialed is the gateway's key that the caller has asked for.
	Dialed    PublicKey
	JoinToken string
	// Version is whatever the caller claims, made safe to print.
	Version string

	binding    []byte
	signatures [][]byte
}

// Holds reports whether the caller has a key, as its current one or as a previous one.
func (c Caller) Holds(key PublicKey) bool {
	return key == c.Key || slices.ContainsFunc(c.signatures, func(signature []byte) bool { return key.verifies(c.binding, signature) })
}

// greet is the dialer's side of the handshake. It closes conn if it fails. ctx bounds only the handshake.
func greet(ctx context.Context, conn net.Conn, credentials Credentials, timers *timing.Timers) (*Session, error) {
	secured := tls.Client(closeWhenSilent(conn, timers), &tls.Config{
		MinVersion: tls.VersionTLS13,
		ServerName: string(credentials.Gateway),
		// The key is pinned, so there is no chain to verify.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if key, err := peerKey(state); err != nil || key != credentials.Gateway {
				return errUnknownKey
			}
			return nil
		},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return credentials.Key.certificate() },
	})
	if err := handshake(ctx, secured, func(binding []byte) error { return sendGreeting(secured, binding, credentials) }); err != nil {
		return nil, err
	}
	return newSession(secured, yamux.Client, timers)
}

func sendGreeting(conn net.Conn, binding []byte, credentials Credentials) error {
	message := greeting{Version: credentials.Version, JoinToken: credentials.JoinToken}
	for _, key := range credentials.PreviousKeys {
		signer, err := key.signer()
		if err != nil {
			return err
		}
		message.Signatures = append(message.Signatures, ed25519.Sign(signer, binding))
	}
	if err := WriteMessage(conn, message); err != nil {
		return err
	}
	answer, err := ReadMessage[reply](conn)
	if err == nil && answer.Refusal != "" {
		return answer.Refusal
	}
	return err
}

// Answer is the gateway's side of the handshake. The dialer may ask for any of the keys. admit returns an error to
// refuse it. Answer closes conn if it fails. ctx bounds only the handshake.
func Answer(ctx context.Context, conn net.Conn, keys []PrivateKey, admit func(Caller) error, timers *timing.Timers) (*Session, error) {
	var dialed PublicKey
	secured := tls.Server(closeWhenSilent(conn, timers), &tls.Config{
		MinVersion:             tls.VersionTLS13,
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			for _, key := range keys {
				if public := key.Public(); public != "" && string(public) == hello.ServerName {
					dialed = public
					return key.certificate()
				}
			}
			// The dialer then reports a key that it does not expect, which says more than a TLS alert would.
			return NewKey().certificate()
		},
	})
	err := handshake(ctx, secured, func(binding []byte) error {
		if dialed == "" {
			return errUnknownKey
		}
		return answerGreeting(secured, Caller{Dialed: dialed, binding: binding}, admit)
	})
	if err != nil {
		return nil, err
	}
	return newSession(secured, yamux.Server, timers)
}

func answerGreeting(conn *tls.Conn, caller Caller, admit func(Caller) error) error {
	message, err := ReadMessage[greeting](conn)
	if err != nil {
		return err
	}
	if caller.Key, err = peerKey(conn.ConnectionState()); err != nil {
		return err
	}
	caller.JoinToken, caller.Version = message.JoinToken, text.Shorten(text.Line(message.Version), maxVersionLength)
	caller.signatures = message.Signatures[:min(len(message.Signatures), MaxPreviousKeys)]

	err = admit(caller)
	refusal, isRefusal := errors.AsType[RefusedError](err)
	if err != nil && !isRefusal {
		// The cause is the hub's own business.
		refusal = "the gateway cannot check the key at the moment"
	}
	return errors.Join(err, WriteMessage(conn, reply{Refusal: refusal}))
}

// handshake completes TLS, and then calls exchange with the connection's binding.
func handshake(ctx context.Context, conn *tls.Conn, exchange func(binding []byte) error) (err error) {
	abort := func() { _ = conn.NetConn().Close() }
	stop := context.AfterFunc(ctx, abort)
	defer func() {
		if !stop() {
			err = fmt.Errorf("the handshake did not finish in time: %w", ctx.Err())
		}
		if err != nil {
			abort()
		}
	}()
	if err := conn.HandshakeContext(ctx); err != nil {
		return err
	}
	state := conn.ConnectionState()
	binding, err := state.ExportKeyingMaterial(bindingLabel, nil, 32)
	if err != nil {
		return err
	}
	return exchange(binding)
}
