package chartcheck

import (
	"path"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/internal/chart/chartfiles"
)

const templatesDirectory = "templates/"

var (
	definition = regexp.MustCompile(`\bdefine\s+"([^"]+)"`)
	inclusion  = regexp.MustCompile(`\b(?:include|template)\s+"([^"]+)"`)
	lookupCall = regexp.MustCompile(`\blookup\s`)
)

// asksCluster reports whether a template, or a named template that it includes, reads the cluster's capabilities or
// objects. lookedUp says whether any lookup has really been made.
func asksCluster(files chartfiles.Files, failed string, lookedUp bool) bool {
	// A subchart's path in an error has its alias, so only the end of the path is compared.
	suffix := failed[max(strings.LastIndex(failed, templatesDirectory), 0):]
	// Any template may have led to a failure in a file of named templates.
	isHelper := strings.HasPrefix(path.Base(failed), "_")
	var pending []string
	named := map[string][]string{}
	for name, content := range files {
		if !strings.Contains(name, templatesDirectory) {
			continue
		}
		text := string(content)
		if isHelper || strings.HasSuffix(name, suffix) {
			pending = append(pending, text)
		}
		bodies := definition.Split(text, -1)[1:]
		for i, match := range definition.FindAllStringSubmatch(text, -1) {
			named[match[1]] = append(named[match[1]], bodies[i])
		}
	}
	for included := sets.New[string](); len(pending) > 0; pending = pending[1:] {
		if strings.Contains(pending[0], ".Capabilities") || lookedUp && lookupCall.MatchString(pending[0]) {
			return true
		}
		for _, match := range inclusion.FindAllStringSubmatch(pending[0], -1) {
			if !included.Has(match[1]) {
				included.Insert(match[1])
				pending = append(pending, named[match[1]]...)
			}
		}
	}
	return false
}
