package chartinput

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"helm.sh/helm/v4/pkg/strvals"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kube/manifest"
	"fedstack.io/fedstack/internal/util/redact"
	"fedstack.io/fedstack/internal/util/tree"
)

// passwordKey matches the end of a key that usually has a password. existingSecret and the like only name a Secret.
var (
	passwordKey  = regexp.MustCompile(`(?i)(password|passwd|passphrase|token|(api|access|private|secret|license)[-_]?key|client[-_]?secret|^secret)$`)
	referenceKey = regexp.MustCompile(`(?i)^existing`)
)

// Values is what the flags say about a chart's values. The flags have the names and the meaning of Helm's.
type Values struct {
	// Files has the content of each --values.
	Files                                        []tree.Map
	SetJSON, Set, SetString, SetFile, SetLiteral []string
	Reuse, Reset                                 bool
}

// IsEmpty reports whether no values are given.
func (v Values) IsEmpty() bool {
	return len(v.Files)+len(v.SetJSON)+len(v.Set)+len(v.SetString)+len(v.SetFile)+len(v.SetLiteral) == 0
}

// ReadValuesFile reads a file, or stdin for "-". An error quotes nothing from it.
func ReadValuesFile(path string, stdin io.Reader) (tree.Map, error) {
	if path == "-" {
		return manifest.ReadValues(manifest.File{Name: "standard input", Secret: true}, stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return manifest.ReadValues(manifest.File{Name: path, Secret: true}, file)
}

// MergeOver returns the values merged over others, in Helm's order. It may change those and the Files.
func (v Values) MergeOver(values tree.Map) (tree.Map, error) {
	for _, file := range v.Files {
		values = plan.MergeValues(values, file)
	}
	for _, flag := range []struct {
		name        string
		assignments []string
		apply       func(string, tree.Map) error
	}{
		{"set-json", v.SetJSON, setJSON},
		{"set", v.Set, strvals.ParseInto},
		{"set-string", v.SetString, strvals.ParseIntoString},
		{"set-file", v.SetFile, setFile},
		{"set-literal", v.SetLiteral, strvals.ParseLiteralInto},
	} {
		for _, assignment := range flag.assignments {
			if err := flag.apply(assignment, values); err != nil {
				return nil, assignmentError(flag.name, assignment, err)
			}
		}
	}
	return values, nil
}

// assignmentError quotes only the first key, because the rest may be a password.
func assignmentError(flag, assignment string, err error) error {
	key, _, hasValue := strings.Cut(assignment, "=")
	if !hasValue || strings.HasPrefix(strings.TrimSpace(key), "{") {
		return fmt.Errorf("--%s: %s", flag, redact.Quoted(err.Error()))
	}
	hint := ""
	if strings.Contains(assignment, ",") && (flag == "set" || flag == "set-string") {
		hint = `; write a comma in a value as \, or use --set-literal`
	}
	return fmt.Errorf("--%s %s: %s%s", flag, key, redact.Quoted(err.Error()), hint)
}

// setJSON takes KEY=JSON, or a JSON object to merge.
func setJSON(assignment string, values tree.Map) error {
	if !strings.HasPrefix(strings.TrimSpace(assignment), "{") {
		return strvals.ParseJSON(assignment, values)
	}
	var object tree.Map
	if err := utiljson.Unmarshal([]byte(assignment), &object); err != nil {
		return err
	}
	maps.Copy(values, plan.MergeValues(values, object))
	return nil
}

func setFile(assignment string, values tree.Map) error {
	var readErr error
	err := strvals.ParseIntoFile(assignment, values, func(path []rune) (any, error) {
		var content []byte
		if content, readErr = os.ReadFile(string(path)); readErr == nil && !utf8.Valid(content) {
			readErr = fmt.Errorf("%s is not UTF-8 text, so it cannot be a value: encode it with base64", string(path))
		}
		return string(content), readErr
	})
	return cmp.Or(readErr, err)
}

// ParseValuesReference reads KIND/NAME or KIND/NAME/KEY.
func ParseValuesReference(reference string) (v1alpha1.ValuesReference, error) {
	kinds := map[string]string{"secret": "Secret", "secrets": "Secret", "configmap": "ConfigMap", "configmaps": "ConfigMap", "cm": "ConfigMap"}
	kind, rest, _ := strings.Cut(reference, "/")
	name, key, _ := strings.Cut(rest, "/")
	if kind = kinds[strings.ToLower(kind)]; kind == "" || name == "" || strings.Contains(key, "/") {
		return v1alpha1.ValuesReference{}, fmt.Errorf("%q is not secret/NAME or configmap/NAME, with an optional /KEY", reference)
	}
	return v1alpha1.ValuesReference{Kind: kind, Name: name, Key: key}, nil
}

// MissingPaths returns the paths, such as image.tag, that one set of values has and another lacks.
func MissingPaths(from, in tree.Map) (paths []string) {
	for _, key := range slices.Sorted(maps.Keys(from)) {
		if _, found := in[key]; !found {
			paths = append(paths, key)
		} else if nested := tree.Object(in, key); nested != nil {
			for _, path := range MissingPaths(tree.Object(from, key), nested) {
				paths = append(paths, key+"."+path)
			}
		}
	}
	return paths
}

// PasswordPaths returns the paths of the values that look like passwords, by their keys.
func PasswordPaths(values tree.Map) (paths []string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		switch value := values[key].(type) {
		case nil, bool, []any:
		case tree.Map:
			for _, path := range PasswordPaths(value) {
				paths = append(paths, key+"."+path)
			}
		default:
			if value != "" && passwordKey.MatchString(key) && !referenceKey.MatchString(key) {
				paths = append(paths, key)
			}
		}
	}
	return paths
}
