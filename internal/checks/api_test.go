package checks

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var addToListing = flag.Bool("add-api", false, "add new public names to api.txt")

func TestThePublicAPIOnlyGrows(t *testing.T) {
	path := filepath.Join(root, "api.txt")
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	promised, current := strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' || r == '\r' }), publicAPI(t)
	without := func(lines, others []string) []string {
		return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
	}
	require.Empty(t, without(promised, current), "programs may depend on these, which have been removed or changed")
	if *addToListing {
		require.NoError(t, os.WriteFile(path, []byte(strings.Join(current, "\n")+"\n"), 0o644))
		return
	}
	assert.Empty(t, without(current, promised), "these are new: to promise them, run go test ./internal/checks -run API -add-api")
}

var notPublic = regexp.MustCompile(`/(internal|examples|docs|bench)(/|$)`)

func publicAPI(t *testing.T) []string {
	packages := slices.DeleteFunc(strings.Fields(run(t, root, nil, "go", "list", "./...")), notPublic.MatchString)
	exports := map[string]string{}
	for line := range strings.Lines(run(t, root, nil, "go", append([]string{"list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, packages...)...)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	loader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	var lines []string
	for _, path := range packages {
		pkg, err := loader.Import(path)
		require.NoError(t, err)
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				for _, line := range describe(object) {
					lines = append(lines, shortName(pkg)+"."+name+line)
				}
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func shortName(pkg *types.Package) string {
	if pkg.Path() == "github.com/mlange-42/arche/ecs" {
		return "arche"
	}
	return pkg.Name()
}

// spell writes a type without the names of parameters, which no program depends on.
func spell(t types.Type) string {
	signature, isFunc := t.(*types.Signature)
	if !isFunc {
		return types.TypeString(t, shortName)
	}
	list := func(tuple *types.Tuple) string {
		var parts []string
		for v := range tuple.Variables() {
			parts = append(parts, spell(v.Type()))
		}
		return "(" + strings.Join(parts, ", ")
	}
	variadic := map[bool]string{true: "..."}[signature.Variadic()]
	return "func" + typeParameters(signature.TypeParams()) + list(signature.Params()) + variadic + ") " + list(signature.Results()) + ")"
}

func typeParameters(list *types.TypeParamList) (spelt string) {
	for p := range list.TypeParams() {
		spelt += fmt.Sprintf("[%v %s]", p, spell(p.Constraint()))
	}
	return spelt
}

func describe(object types.Object) []string {
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf(" const %s = %v", spell(object.Type()), object.Val())}
	case *types.TypeName:
		return describeType(object)
	}
	return []string{" " + spell(object.Type())}
}

func describeType(name *types.TypeName) []string {
	t := types.Unalias(name.Type())
	head := " type"
	if generic, ok := name.Type().(interface{ TypeParams() *types.TypeParamList }); ok {
		head += typeParameters(generic.TypeParams())
	}
	var lines []string
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		head += " struct"
		for i := range underlying.NumFields() {
			if field := underlying.Field(i); field.Exported() {
				lines = append(lines, strings.TrimRight(fmt.Sprintf(".%s field %s %s", field.Name(), spell(field.Type()), underlying.Tag(i)), " "))
			}
		}
		t = types.NewPointer(t)
	case *types.Interface:
		// A new method would break whatever implements it.
		head += fmt.Sprintf(" interface of %d", underlying.NumMethods())
	default:
		head, t = head+" "+spell(underlying), types.NewPointer(t)
	}
	for method := range types.NewMethodSet(t).Methods() {
		if method.Obj().Exported() {
			lines = append(lines, "."+method.Obj().Name()+" "+spell(method.Type()))
		}
	}
	return append(lines, head)
}
