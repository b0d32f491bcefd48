package mask

import (
	"bytes"
	"encoding/json"
	"path"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/internal/chart/chartfiles"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/tree"
)

// maxVocabularyBytes is how much of a chart is read for its words. The controller does that for tenants' charts.
const maxVocabularyBytes = 16 << 20

// vocabulary has the words of a chart and of its values that are not secret. It also has the identifiers that they
// form with dashes and underscores.
type vocabulary struct {
	public sets.Set[string]
	// secret has the words of the secret values. They are not public just because the chart has them too.
	secret sets.Set[string]
}

func vocabularyOf(input *plan.ChartInput) vocabulary {
	v := vocabulary{public: sets.New[string](), secret: sets.New[string]()}
	v.addPublic(input.ReleaseName + " " + input.Namespace)
	chart := chartfiles.NewReader(maxVocabularyBytes)
	_ = chart.AddArchive("", bytes.NewReader(input.Archive)) // With fewer words, more is masked.
	for name, content := range chart.Files {
		if path.Ext(name) != ".md" {
			v.addPublic(string(content))
		}
	}
	for _, layer := range input.Layers {
		v.addValues(layer.Values, layer.Secret)
	}
	for name, value := range input.Inputs {
		v.addValues(tree.Map{name: value.Value}, value.Sensitive)
	}
	return v
}

func (v vocabulary) addValues(values tree.Map, areSecret bool) {
	if !areSecret {
		encoded, _ := json.Marshal(values) //nolint:errchkjson // They were decoded from JSON.
		v.addPublic(string(encoded))
		return
	}
	contents := contentsOf()
	contents.add("", values)
	for secret := range contents.leaves {
		v.secret.Insert(wordsOf(secret.value)...)
	}
}

func (v vocabulary) addPublic(text string) {
	for identifier := range strings.FieldsFuncSeq(text, endsIdentifier) {
		if !v.public.Has(identifier) {
			v.public.Insert(identifier).Insert(wordsOf(identifier)...)
		}
	}
}

// hasWordsOf reports whether a name could have been put together from public words alone.
func (v vocabulary) hasWordsOf(name string) bool {
	words := wordsOf(name)
	return len(words) > 0 && v.public.HasAll(words...) && !slices.ContainsFunc(words, v.secret.Has)
}

// hasKey reports whether the chart or its public values mention a key of the values.
func (v vocabulary) hasKey(key string) bool {
	identifiers := strings.FieldsFunc(key, endsIdentifier)
	return len(identifiers) > 0 && v.public.HasAll(identifiers...)
}

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func wordsOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !isWordRune(r) })
}

func endsIdentifier(r rune) bool { return !isWordRune(r) && r != '-' && r != '_' }
