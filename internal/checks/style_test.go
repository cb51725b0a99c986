package checks

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// hiddenStatements returns the lines on which an if starts with a statement that is not a declaration.
func hiddenStatements(t *testing.T, name, source string) (lines []int) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, name, source, parser.SkipObjectResolution)
	require.NoError(t, err)
	for node := range ast.Preorder(file) {
		branch, isIf := node.(*ast.IfStmt)
		if !isIf || branch.Init == nil {
			continue
		}
		if assignment, ok := branch.Init.(*ast.AssignStmt); !ok || assignment.Tok != token.DEFINE {
			lines = append(lines, positions.Position(branch.Pos()).Line)
		}
	}
	return lines
}

func TestNoIfHidesAStatement(t *testing.T) {
	for path, source := range files(t, ".go") {
		name, err := filepath.Rel(root, path)
		require.NoError(t, err)
		for _, line := range hiddenStatements(t, name, source) {
			t.Errorf("%s:%d: this if starts with an assignment or a call: put that on a line of its own", name, line)
		}
	}
}

func TestOnlyADeclarationMayStartAnIf(t *testing.T) {
	for statement, isHidden := range map[string]bool{
		"if ok {}":                         false,
		"if err := f(); err != nil {}":     false,
		"if v, ok := m[k]; ok {}":          false,
		"if err = f(); err != nil {}":      true,
		"if n += 2; ok {}":                 true,
		"if n++; ok {}":                    true,
		"if f(); ok {}":                    true,
		"if c <- 1; ok {}":                 true,
		"if ok {} else if n = 1; ok {}":    true,
		"go func() { if n = 1; ok {} }() ": true,
	} {
		assert.Equal(t, isHidden, hiddenStatements(t, "f.go", "package p; func f() { "+statement+" }") != nil, statement)
	}
}
