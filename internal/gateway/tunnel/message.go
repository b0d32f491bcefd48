package tunnel

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
)

// WriteMessage sends a value as JSON, after two bytes that give its length.
func WriteMessage[T any](w io.Writer, message T) error {
	encoded, err := json.Marshal(message)
	if err != nil {
		return err
	}
	if len(encoded) > math.MaxUint16 {
		return fmt.Errorf("a message of %d bytes is too long for a tunnel", len(encoded))
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(encoded))), encoded...))
	return err
}

// ReadMessage reads what WriteMessage has sent, and not a byte more.
func ReadMessage[T any](r io.Reader) (message T, err error) {
	var length uint16
	if err := binary.Read(r, binary.BigEndian, &length); err != nil {
		return message, err
	}
	encoded := make([]byte, length)
	if _, err := io.ReadFull(r, encoded); err != nil {
		return message, err
	}
	err = json.Unmarshal(encoded, &message)
	return message, err
}
