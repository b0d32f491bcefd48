// Package weakcache shares immutable values by their hash for as long as anything uses them. It does no I/O.
package weakcache

import (
	"runtime"
	"sync"
	"weak"
)

// Cache holds weak pointers, so an entry goes when its value is garbage-collected. The zero value is empty. It is safe
// for concurrent use.
type Cache[T any] struct {
	byHash sync.Map
}

// Add puts a value into the cache.
func (c *Cache[T]) Add(hash string, value *T) {
	pointer := weak.Make(value)
	c.byHash.Store(hash, pointer)
	runtime.AddCleanup(value, func(hash string) { c.byHash.CompareAndDelete(hash, pointer) }, hash)
}

// Get returns nil for a value that is not cached.
func (c *Cache[T]) Get(hash string) *T {
	stored, _ := c.byHash.Load(hash)
	pointer, _ := stored.(weak.Pointer[T])
	return pointer.Value()
}

// Intern returns the value that is cached for a hash. If there is none, it adds and returns the given one.
func (c *Cache[T]) Intern(hash string, value *T) *T {
	if cached := c.Get(hash); cached != nil {
		return cached
	}
	c.Add(hash, value)
	return value
}
