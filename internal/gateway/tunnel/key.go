package tunnel

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base32"
	"errors"
)

// keyEncoding makes a public key a valid DNS label, so that it can be a TLS server name.
var keyEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

var errMalformedKey = errors.New("the key is malformed")

// PrivateKey is the encoded seed of an Ed25519 key.
type PrivateKey string

// PublicKey is an encoded Ed25519 public key.
type PublicKey string

// NewKey returns a random key.
func NewKey() PrivateKey {
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed) // It never fails.
	return PrivateKey(keyEncoding.EncodeToString(seed))
}

// Public is empty if the key is empty or malformed.
func (k PrivateKey) Public() PublicKey {
	signer, err := k.signer()
	if err != nil {
		return ""
	}
	public, _ := signer.Public().(ed25519.PublicKey)
	return PublicKey(keyEncoding.EncodeToString(public))
}

func (k PrivateKey) signer() (ed25519.PrivateKey, error) {
	seed, err := keyEncoding.DecodeString(string(k))
	if err != nil || len(seed) != ed25519.SeedSize {
		return nil, errMalformedKey
	}
	return ed25519.NewKeyFromSeed(seed), nil
}

// certificate wraps the key for TLS. The other end reads nothing from it but the public key.
func (k PrivateKey) certificate() (*tls.Certificate, error) {
	signer, err := k.signer()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, signer.Public(), signer)
	return &tls.Certificate{Certificate: [][]byte{encoded}, PrivateKey: signer}, err
}

func (k PublicKey) verifies(message, signature []byte) bool {
	public, err := keyEncoding.DecodeString(string(k))
	return err == nil && len(public) == ed25519.PublicKeySize && ed25519.Verify(public, message, signature)
}

// peerKey returns the key that the other end of a TLS connection has presented.
func peerKey(state tls.ConnectionState) (PublicKey, error) {
	public, isEd25519 := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
	if !isEd25519 {
		return "", errMalformedKey
	}
	return PublicKey(keyEncoding.EncodeToString(public)), nil
}
