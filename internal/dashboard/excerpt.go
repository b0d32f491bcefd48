package dashboard

// excerpt is the start of a list that may be too long for a page.
type excerpt[T any] struct {
	// Items is never nil.
	Items []T `json:"items"`
	// More counts those that are left out.
	More int `json:"more,omitempty"`
}

func firstOf[T any](all []T, limit int) excerpt[T] {
	shown := min(len(all), limit)
	return excerpt[T]{Items: append([]T{}, all[:shown]...), More: len(all) - shown}
}
