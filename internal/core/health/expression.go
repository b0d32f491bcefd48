package health

import (
	"context" //nolint:depguard // It only interrupts an evaluation.
	"errors"
	"fmt"
	"strings"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/internal/core/expr"
)

// Expression is a compiled CEL condition. The variable self is the object.
type Expression struct{ program *expr.Program }

// Compile parses and type-checks an expression. It returns nil for an empty one.
func Compile(source string) (*Expression, error) {
	if strings.TrimSpace(source) == "" {
		return nil, nil //nolint:nilnil // No expression is a valid answer, and callers test for nil.
	}
	return compileIn(expr.Environment, source)
}

func compileIn(newEnvironment func() (*cel.Env, error), source string) (*Expression, error) {
	program, err := expr.Compile(newEnvironment, source)
	if err != nil {
		return nil, err
	}
	if result := program.ResultType(); result != cel.BoolType && result != cel.DynType {
		return nil, fmt.Errorf("must give a bool, not %s", result)
	}
	return &Expression{program: program}, nil
}

func (e *Expression) String() string { return e.program.String() }

// IsTrue evaluates the expression. It is false if it reads a field that the object does not have yet.
func (e *Expression) IsTrue(object *unstructured.Unstructured) (bool, error) {
	isTrue, _, err := e.Evaluate(context.Background(), object)
	return isTrue, err
}

// Evaluate is IsTrue, and also returns the cost in CEL's units. It returns expr.ErrDeferred if ctx ends first.
func (e *Expression) Evaluate(ctx context.Context, object *unstructured.Unstructured) (isTrue bool, cost uint64, err error) {
	value, cost, err := e.program.Run(ctx, object.Object, mayContainSecrets(object))
	switch {
	case errors.Is(err, expr.ErrMissing):
		return false, cost, nil
	case err != nil:
		return false, cost, err
	}
	isTrue, isBool := value.Value().(bool)
	if !isBool {
		return false, cost, fmt.Errorf("gave %s, not a bool", value.Type().TypeName())
	}
	return isTrue, cost, nil
}

// mayContainSecrets is true for a Secret, and for KubeFed's kinds, which can wrap one.
func mayContainSecrets(object *unstructured.Unstructured) bool {
	return object.GroupVersionKind().GroupKind().String() == "Secret" || strings.HasPrefix(object.GetKind(), "Federated")
}
