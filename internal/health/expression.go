package health

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/cel/environment"
)

// The environment is the API server's, with its libraries and its cost limit for one evaluation.
// It is built on first use, since most hubs have no expression at all.
var celEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	base := environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion())
	return base.StoredExpressionsEnv().Extend(cel.Variable("self", cel.DynType))
})

// Expression is a compiled CEL condition over an object, self.
type Expression struct {
	source  string
	program cel.Program
}

// Compile checks an expression. An empty one gives nil.
func Compile(source string) (*Expression, error) {
	if strings.TrimSpace(source) == "" {
		return nil, nil //nolint:nilnil // No expression is a valid answer, and callers test for nil.
	}
	env, err := celEnvironment()
	if err != nil {
		return nil, fmt.Errorf("setting up CEL: %w", err)
	}
	checked, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("at %d:%d: %s", first.Location.Line(), first.Location.Column()+1, first.Message)
	}
	if output := checked.OutputType(); output != cel.BoolType && output != cel.DynType {
		return nil, fmt.Errorf("must give a bool, not %s", output)
	}
	program, err := env.Program(checked)
	if err != nil {
		return nil, err
	}
	return &Expression{source: source, program: program}, nil
}

func (e *Expression) String() string { return e.source }

// Holds evaluates the expression. One that reads a field the object does not have yet is false.
func (e *Expression) Holds(object *unstructured.Unstructured) (bool, error) {
	value, _, err := e.program.Eval(map[string]any{"self": object.Object})
	if err != nil {
		if readsMissingField(err) {
			return false, nil
		}
		// CEL quotes operands in its errors.
		if object.GroupVersionKind().GroupKind().String() == "Secret" {
			return false, errors.New("evaluation failed")
		}
		return false, err
	}
	holds, isBool := value.Value().(bool)
	if !isBool {
		return false, fmt.Errorf("gave %s, not a bool", value.Type().TypeName())
	}
	return holds, nil
}

// readsMissingField goes by the message because cel-go does not export these errors.
func readsMissingField(err error) bool {
	message := err.Error()
	return strings.HasPrefix(message, "no such key") || strings.HasPrefix(message, "index out of bounds")
}
