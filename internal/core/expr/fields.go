package expr

import (
	"fmt"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
)

// fieldsRead returns, for each mention of self, the fields that are selected from it by name, such as
// "self.spec.ports". The expression reads nothing outside them.
func fieldsRead(checked *cel.Ast) (paths []string) {
	for _, ident := range ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.KindMatcher(ast.IdentKind)) {
		if path := ident.AsIdent(); path == "self" || path == ".self" {
			for parent, found := ident.Parent(); found && selectedField(parent) != ""; parent, found = parent.Parent() {
				path += "." + selectedField(parent)
			}
			paths = append(paths, path)
		}
	}
	return paths
}

// selectedField is empty unless the expression has the form a.b or a.?b.
func selectedField(e ast.Expr) string {
	switch {
	case e.Kind() == ast.SelectKind:
		return e.AsSelect().FieldName()
	case e.Kind() == ast.CallKind && e.AsCall().FunctionName() == operators.OptSelect:
		return fmt.Sprint(e.AsCall().Args()[1].AsLiteral())
	}
	return ""
}
