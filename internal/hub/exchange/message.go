package exchange

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/ecdh"
	"crypto/hpke"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// The CRD has the first two limits as well. A query can hold a part of the input and a part of the answer at once, and
// both in base64 stay below etcd's limit for an object.
const (
	partBytes = 384 << 10
	maxParts  = 32
	// maxMessageBytes limits a message before it is compressed.
	maxMessageBytes = 64 << 20
)

// ErrTooLarge is worded to follow the name of the message.
var ErrTooLarge = fmt.Errorf("is larger than a query can carry, which is %d MiB, or %d MiB when compressed", maxMessageBytes>>20, maxParts*partBytes>>20)

var (
	errMissedPart = errors.New("has lost a part on its way")
	errUnreadable = errors.New("cannot be decrypted")

	// These are part of the API. Changing one makes the askers and the controllers of two releases fail each other.
	kem, kdf, aead = hpke.DHKEM(ecdh.X25519()), hpke.HKDFSHA256(), hpke.AES256GCM()
	info           = []byte("fedstack.io/v1alpha1 StackQuery")
)

// Seal returns the parts of a message for the Inbox that has a public key. Its errors follow the name of the message.
func Seal[T any](publicKey string, message T) ([]v1alpha1.QueryPart, error) {
	decoded, hexErr := hex.DecodeString(publicKey)
	recipient, err := kem.NewPublicKey(decoded)
	if err := cmp.Or(hexErr, err); err != nil {
		return nil, fmt.Errorf("has no valid key to be encrypted for: %w", err)
	}
	encoded, err := json.Marshal(message)
	if err != nil {
		return nil, fmt.Errorf("cannot be encoded: %w", err)
	}
	if len(encoded) > maxMessageBytes {
		return nil, ErrTooLarge
	}
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, _ = writer.Write(encoded) // It writes to memory.
	_ = writer.Close()
	sealed, err := hpke.Seal(recipient, kdf, aead, info, compressed.Bytes())
	if err != nil {
		return nil, fmt.Errorf("cannot be encrypted: %w", err)
	}
	pieces := slices.Collect(slices.Chunk(sealed, partBytes))
	if len(pieces) > maxParts {
		return nil, ErrTooLarge
	}
	parts := make([]v1alpha1.QueryPart, len(pieces))
	for i, piece := range pieces {
		parts[i] = v1alpha1.QueryPart{Number: int32(i + 1), Count: int32(len(pieces)), Data: piece}
	}
	return parts, nil
}

// Inbox collects the parts of one message. It is not safe for concurrent use.
type Inbox[T any] struct {
	key    hpke.PrivateKey
	pieces [][]byte
}

// NewInbox returns an Inbox with a new key.
func NewInbox[T any]() (*Inbox[T], error) {
	key, err := kem.GenerateKey()
	return &Inbox[T]{key: key}, err
}

// PublicKey returns the key to pass to Seal.
func (in *Inbox[T]) PublicKey() string { return hex.EncodeToString(in.key.PublicKey().Bytes()) }

// Add takes the part that a version of the query has, which may be nil or the same as before. A first part starts the
// message again. complete is true once it has been given the last. Its errors follow the name of the message.
func (in *Inbox[T]) Add(part *v1alpha1.QueryPart) (message T, complete bool, err error) {
	switch {
	case part == nil:
		return message, false, nil
	case part.Number < 1 || int(part.Number) > len(in.pieces)+1:
		return message, false, errMissedPart
	}
	in.pieces = append(in.pieces[:part.Number-1], part.Data)
	if part.Number < part.Count {
		return message, false, nil
	}
	encoded, err := in.open()
	if err != nil {
		return message, false, err
	}
	// The decoder's error could quote the content.
	if json.Unmarshal(encoded, &message) != nil {
		return message, false, errors.New("is not in a form that this release understands")
	}
	return message, true, nil
}

func (in *Inbox[T]) open() ([]byte, error) {
	compressed, err := hpke.Open(in.key, kdf, aead, info, slices.Concat(in.pieces...))
	if err != nil {
		return nil, errUnreadable
	}
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, errUnreadable
	}
	switch encoded, err := io.ReadAll(io.LimitReader(reader, maxMessageBytes+1)); {
	case err != nil:
		return nil, errUnreadable
	case len(encoded) > maxMessageBytes:
		return nil, ErrTooLarge
	default:
		return encoded, nil
	}
}
