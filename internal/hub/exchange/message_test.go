package exchange

import (
	"bytes"
	"compress/gzip"
	"crypto/hpke"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// noise does not compress.
func noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	return content
}

func newInbox(t *testing.T) *Inbox[[]byte] {
	t.Helper()
	inbox, err := NewInbox[[]byte]()
	if err != nil {
		t.Fatal(err)
	}
	return inbox
}

func sealFor(t *testing.T, inbox *Inbox[[]byte], message []byte) []v1alpha1.QueryPart {
	t.Helper()
	parts, err := Seal(inbox.PublicKey(), message)
	if err != nil {
		t.Fatal(err)
	}
	return parts
}

// deliver stops at the first error or complete message.
func deliver(inbox *Inbox[[]byte], parts ...v1alpha1.QueryPart) (message []byte, complete bool, err error) {
	for i := 0; i < len(parts) && !complete && err == nil; i++ {
		message, complete, err = inbox.Add(&parts[i])
	}
	return message, complete, err
}

func TestInboxPutsPartsTogether(t *testing.T) {
	message, inbox := noise(2*partBytes+1), newInbox(t)
	parts, abandoned := sealFor(t, inbox, message), sealFor(t, inbox, message)
	if len(parts) != 3 {
		t.Fatalf("got %d parts", len(parts))
	}
	for name, test := range map[string]struct {
		parts    []v1alpha1.QueryPart
		complete bool
		err      error
	}{
		"in order":                    {parts: parts, complete: true},
		"with a part seen twice":      {parts: slices.Concat(parts[:2], parts[1:]), complete: true},
		"after a sender's restart":    {parts: slices.Concat(abandoned[:2], parts), complete: true},
		"without the last":            {parts: parts[:2]},
		"with a gap":                  {parts: []v1alpha1.QueryPart{parts[0], parts[2]}, err: errMissedPart},
		"mixed with another":          {parts: slices.Concat(abandoned[:1], parts[1:]), err: errUnreadable},
		"encrypted for someone else":  {parts: sealFor(t, newInbox(t), nil), err: errUnreadable},
		"numbered as the CRD forbids": {parts: []v1alpha1.QueryPart{{}}, err: errMissedPart},
	} {
		got, complete, err := deliver(&Inbox[[]byte]{key: inbox.key}, test.parts...)
		if complete != test.complete || !errors.Is(err, test.err) || complete && !bytes.Equal(got, message) {
			t.Errorf("%s: got %d bytes, %t, %v", name, len(got), complete, err)
		}
	}
}

func TestSealRefusesWhatItCannotSend(t *testing.T) {
	key := newInbox(t).PublicKey()
	if _, err := Seal(key, noise(maxParts*partBytes)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("too many parts gave %v", err)
	}
	if _, err := Seal(key, strings.Repeat("a", maxMessageBytes)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("too many bytes gave %v", err)
	}
	for _, invalid := range []string{"", "abcd", key + "z"} {
		if _, err := Seal(invalid, 1); err == nil {
			t.Errorf("the key %q was accepted", invalid)
		}
	}
}

func TestInboxStopsDecompressingAtTheLimit(t *testing.T) {
	var compressed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&compressed, gzip.BestSpeed)
	_, _ = writer.Write(make([]byte, maxMessageBytes+1))
	_ = writer.Close()
	inbox := newInbox(t)
	sealed, err := hpke.Seal(inbox.key.PublicKey(), kdf, aead, info, compressed.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	if _, _, err := deliver(inbox, v1alpha1.QueryPart{Number: 1, Count: 1, Data: sealed}); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}
