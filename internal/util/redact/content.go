package redact

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/internal/util/tree"
)

// secretContent is what must be redacted from a message, and what must not.
type secretContent struct {
	// values is sorted longest first, because one value may contain another.
	values []string
	// text is all values joined, in lower case.
	text string
	// words has the words of short values, in lower case.
	words sets.Set[string]

	// names has the Secret's identity and keys, which a message needs to be useful. nameWords has their words.
	names, nameWords sets.Set[string]
	// public has the values that are shown even if they equal a secret one.
	public sets.Set[string]
	// keepsCommonWords is true if the words of isCommonWord are public too.
	keepsCommonWords bool
}

func newContent() *secretContent {
	return &secretContent{words: sets.New[string](), names: sets.New[string](), public: sets.New[string](), nameWords: sets.New(schemaWords...)}
}

func contentOf(secrets []*unstructured.Unstructured) *secretContent {
	c := newContent()
	for _, secret := range secrets {
		if secret != nil {
			c.addFields(nil, secret.Object)
		}
	}
	return c.index()
}

// index prepares the values for searching, once all have been added.
func (c *secretContent) index() *secretContent {
	slices.SortFunc(c.values, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	c.values = slices.Compact(c.values)
	c.text = strings.ToLower(strings.Join(c.values, "\x00"))
	return c
}

func (c *secretContent) addFields(parent []string, fields tree.Map) {
	for key, value := range fields {
		path := append(slices.Clip(parent), key)
		nested, isMap := value.(tree.Map)
		switch {
		case isGenerated(parent, key):
		case isPublicField(path, value):
			c.addName(fmt.Sprint(value))
			c.public.Insert(fmt.Sprint(value))
		case isMap && hasPublicKeys(path):
			c.addFields(path, nested)
		default:
			c.addName(key)
			c.addValue(value)
		}
	}
}

var (
	serverSetFields = []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"}
	fedstackDomains = []string{"fedstack.io", "claim.fedstack.io", "kept.fedstack.io"}
)

// isGenerated reports whether the API server or FedStack has written a field. Such fields are not secret, and are full
// of words that messages need.
func isGenerated(parent []string, key string) bool {
	if slices.Equal(parent, []string{"metadata"}) {
		return slices.Contains(serverSetFields, key)
	}
	isLabelOrAnnotation := len(parent) == 2
	domain, _, _ := strings.Cut(key, "/")
	return isLabelOrAnnotation && slices.Contains(fedstackDomains, domain)
}

func (c *secretContent) addName(name string) {
	c.names.Insert(name)
	c.nameWords.Insert(wordPattern.FindAllString(strings.ToLower(name), -1)...)
}

func (c *secretContent) addValue(value any) {
	switch typed := value.(type) {
	case nil:
	case tree.Map:
		for key, child := range typed {
			c.addText(key)
			c.addValue(child)
		}
	case []any:
		for _, child := range typed {
			c.addValue(child)
		}
	case string:
		c.addText(typed)
		if decoded, err := base64.StdEncoding.DecodeString(typed); err == nil {
			c.addText(string(decoded))
		}
	default:
		c.addText(fmt.Sprint(typed))
	}
}

func (c *secretContent) addText(value string) {
	value = strings.TrimSpace(value)
	c.values = append(c.values, value)
	// The short words of a longer text are mostly ordinary ones.
	if len(value) <= 2*maxWordLength {
		c.words.Insert(wordPattern.FindAllString(strings.ToLower(value), -1)...)
	}
}

// redactWords redacts the words that quote the content. With plainWordsOnly, it also redacts those that may encode it.
func (c *secretContent) redactWords(message string, plainWordsOnly bool) string {
	return wordPattern.ReplaceAllStringFunc(message, func(found string) string {
		lower := strings.ToLower(found)
		switch {
		case found == Placeholder, c.public.Has(found), c.nameWords.Has(lower) && !slices.Contains(c.values, found):
			return found
		case c.keepsCommonWords && isCommonWord(found):
			return found
		case c.isQuotedBy(lower), plainWordsOnly && (len(found) > maxWordLength || !plainWordPattern.MatchString(found)):
			return Placeholder
		}
		return found
	})
}

func (c *secretContent) isQuotedBy(word string) bool {
	if c.words.Has(word) {
		return true
	}
	width := min(len(word), minOverlap)
	for i := 0; width >= minSubstringLength && i+width <= len(word); i++ {
		if strings.Contains(c.text, word[i:i+width]) {
			return true
		}
	}
	return false
}
