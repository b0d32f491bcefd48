package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/go-multierror"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/graph"
	"fedstack.io/fedstack/scheduler"
)

// errorList collects the validation errors of a stack, so that the user sees all of them at once.
type errorList struct{ all *multierror.Error }

// add records an error of a member, or of the stack if member is empty. It ignores nil.
func (l *errorList) add(member string, err error) {
	if err == nil {
		return
	}
	if member != "" {
		err = fmt.Errorf("member %s: %w", member, err)
	}
	l.all = multierror.Append(l.all, err)
	l.all.ErrorFormat = FormatErrors
}

func (l *errorList) err() error { return l.all.ErrorOrNil() }

// FormatErrors joins errors into one line, for a status message or a log.
func FormatErrors(errs []error) string {
	messages := make([]string, len(errs))
	for i, err := range errs {
		messages[i] = err.Error()
	}
	return strings.Join(messages, "; ")
}

// ValidateObject returns an error if no stack could contain the object.
func ValidateObject(object *unstructured.Unstructured) error {
	encoded, err := json.Marshal(object.Object)
	if err != nil {
		return err
	}
	encoded = withGeneratedName(encoded, func(contentHash string) string { return contentHash })
	content, err := parseObject(encoded, true)
	if err != nil {
		return err
	}
	return validateObject(content, encoded, sets.New[string]())
}

// validateScheduling checks the fields that the scheduler reads. They are not part of a revision.
func validateScheduling(spec *v1alpha1.FederatedStackSpec, errs *errorList) {
	if _, err := scheduler.ByPlacement(spec.Placement); err != nil {
		errs.add("", fmt.Errorf("placement: %w", err))
	}
	_, err := scheduler.StrategyOf(spec)
	errs.add("", err)
	if failover := spec.Failover; failover != nil && failover.After != nil && failover.After.Duration < 0 {
		errs.add("", errors.New("failover.after cannot be negative"))
	}
	if delay := spec.RemovalDelay; delay != nil && delay.Duration < 0 {
		errs.add("", errors.New("removalDelay cannot be negative"))
	}
}

// validateMemberGraph checks that member names are unique, that dependsOn has no unknown name, and that
// dependsOn and inputs form no cycle.
func validateMemberGraph(stored storedRevision, errs *errorList) {
	stack, members := types.NamespacedName{Namespace: stored.Namespace, Name: stored.Name}, stored.Members
	names := make(sets.Set[string], len(members))
	for _, member := range members {
		if names.Has(member.Name) {
			errs.add(member.Name, errors.New("another member has the same name"))
		}
		names.Insert(member.Name)
	}
	dependsOn := graph.New[string]()
	for _, member := range members {
		for _, name := range member.DependsOn {
			if !names.Has(name) {
				errs.add(member.Name, fmt.Errorf("dependsOn: there is no member %q", name))
			}
			dependsOn.AddEdge(member.Name, name)
		}
		for _, input := range member.Inputs {
			if stackOfInput(stack, input) == stack {
				dependsOn.AddEdge(member.Name, input.Member)
			}
		}
	}
	_, err := dependsOn.Order()
	errs.add("", err)
}
