package tree

import (
	"hash/maphash"
	"reflect"
	"sync"
	"time"
)

const (
	internTableSize = 1 << 14
	// internTableLifetime bounds how long the table keeps values alive that no cache refers to any more.
	internTableLifetime = 10 * time.Second
)

// sharedInterner serves the whole process, because an object is much the same in its plan and in every cluster, and its
// copies arrive at about the same time. It runs on the real clock, which affects nothing but memory.
var sharedInterner = &interner{seed: maphash.MakeSeed()}

// interner saves memory by making decoded objects share their equal strings, maps and lists.
// It may forget a value at any time, which only costs a duplicate.
type interner struct {
	seed maphash.Seed

	mu sync.Mutex
	// table holds the latest value for each hash. It is nil while the interner is idle.
	table []any
}

// Intern makes an object share its parts with equal ones of recent objects. Nobody else may have the object yet, and nobody
// may change it afterwards.
func Intern(object Map) {
	in := sharedInterner
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.table == nil {
		in.table = make([]any, internTableSize)
		time.AfterFunc(internTableLifetime, in.dropTable)
	}
	in.internFields(object)
}

func (in *interner) dropTable() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.table = nil
}

// internFields interns the keys and values of a map in place, and returns a hash that does not depend on their order.
func (in *interner) internFields(fields Map) (hash uint64) {
	for key, value := range fields {
		internedKey, keyHash := in.intern(key)
		internedValue, valueHash := in.intern(value)
		key, _ = internedKey.(string)
		fields[key] = internedValue
		hash += maphash.Comparable(in.seed, [2]uint64{keyHash, valueHash})
	}
	return hash
}

// intern returns a JSON value that equals the given one, and its hash.
func (in *interner) intern(value any) (any, uint64) {
	var hash uint64
	switch typed := value.(type) {
	case Map:
		hash = in.internFields(typed)
	case []any:
		for i, item := range typed {
			var itemHash uint64
			typed[i], itemHash = in.intern(item)
			hash = maphash.Comparable(in.seed, [2]uint64{hash, itemHash})
		}
	case string:
		hash = maphash.String(in.seed, typed)
	default:
		return value, maphash.Comparable(in.seed, value)
	}
	index := hash % internTableSize
	if !reflect.DeepEqual(in.table[index], value) {
		in.table[index] = value
	}
	return in.table[index], hash
}
