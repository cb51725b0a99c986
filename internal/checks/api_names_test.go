package checks

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// library is a module's packages, type-checked. It compares lines of api.txt by the identity of the
// types in them, so a type may move if an alias keeps its old name.
//
// A line has two forms. In api.txt a type is written pkg.Name. In the full form, a type of the
// library is written {import/path}.Name, since two packages may share a name.
type library struct {
	t            *testing.T
	sources      map[string][]string // the text of each package's files, by import path
	dependencies types.Importer
	checked      map[string]*types.Package
	packages     []*types.Package // the public ones first
	public       []types.Object   // every name that a program can write
}

func newLibrary(t *testing.T, sources map[string][]string, dependencies types.Importer) *library {
	l := &library{t: t, sources: sources, dependencies: dependencies, checked: map[string]*types.Package{}}
	var internal []*types.Package
	for _, path := range slices.Sorted(maps.Keys(sources)) {
		pkg, err := l.Import(path)
		require.NoError(t, err)
		if isInternal(path) {
			internal = append(internal, pkg)
			continue
		}
		l.packages = append(l.packages, pkg)
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				l.public = append(l.public, pkg.Scope().Lookup(name))
			}
		}
	}
	l.packages = append(l.packages, internal...)
	return l
}

// Import implements types.Importer.
func (l *library) Import(path string) (*types.Package, error) {
	if l.sources[path] == nil {
		return l.dependencies.Import(path)
	}
	if pkg := l.checked[path]; pkg != nil {
		return pkg, nil
	}
	positions := token.NewFileSet()
	var parsed []*ast.File
	for _, source := range l.sources[path] {
		file, err := parser.ParseFile(positions, path, source, parser.SkipObjectResolution)
		require.NoError(l.t, err)
		parsed = append(parsed, file)
	}
	pkg, err := (&types.Config{Importer: l, IgnoreFuncBodies: true}).Check(path, positions, parsed, nil)
	l.checked[path] = pkg
	return pkg, err
}

// compare returns the promised lines that are no longer true, and the true lines that are not promised.
func (l *library) compare(promised []string) (broken, added []string) {
	isTrue, isPromised := map[string]bool{}, map[string]bool{}
	current := l.lines()
	for _, line := range current {
		isTrue[l.resolveAliases(line)] = true
	}
	for _, line := range promised {
		name, description, _ := strings.Cut(line, " ")
		resolved := l.resolveAliases(name + " " + l.fullForm(description))
		isPromised[resolved] = true
		// A field of the struct's own serves every use of a promoted one.
		if !isTrue[resolved] && !isTrue[strings.Replace(resolved, " promoted field ", " field ", 1)] {
			broken = append(broken, line)
		}
	}
	for _, line := range current {
		if !isPromised[l.resolveAliases(line)] {
			added = append(added, l.shortForm(line))
		}
	}
	return broken, added
}

var (
	// shortTypeName also matches what must be passed over: quoted text, and the other name in a "same as" line.
	shortTypeName = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|^same as .*|\w+\.\w+`)
	fullTypeName  = regexp.MustCompile(`\{[^{}\s]+\}\.\w+`)
)

// qualify is the types.Qualifier of the full form.
func (l *library) qualify(pkg *types.Package) string {
	switch {
	case l.sources[pkg.Path()] != nil:
		return "{" + pkg.Path() + "}"
	case pkg.Path() == "github.com/mlange-42/arche/ecs":
		return "arche"
	}
	return pkg.Name()
}

func (l *library) fullName(object types.Object) string {
	return l.qualify(object.Pkg()) + "." + object.Name()
}

func shortName(object types.Object) string { return object.Pkg().Name() + "." + object.Name() }

func (l *library) lookUp(fullName string) types.Object {
	path, name, _ := strings.Cut(fullName[1:], "}.")
	return l.checked[path].Scope().Lookup(name)
}

func (l *library) fullForm(text string) string {
	return shortTypeName.ReplaceAllStringFunc(text, func(short string) string {
		packageName, name, _ := strings.Cut(short, ".")
		for _, pkg := range l.packages {
			if object, ok := pkg.Scope().Lookup(name).(*types.TypeName); ok && pkg.Name() == packageName {
				return l.fullName(object)
			}
		}
		return short
	})
}

// shortForm gives each type a public name, if it has one.
func (l *library) shortForm(line string) string {
	return fullTypeName.ReplaceAllStringFunc(line, func(fullName string) string {
		object := l.lookUp(fullName)
		if names := l.publicNamesOf(object); len(names) > 0 && !slices.Contains(names, object) {
			object = names[0]
		}
		return shortName(object)
	})
}

func (l *library) publicNamesOf(typeName types.Object) (names []types.Object) {
	wanted := l.definition(typeName)
	for _, object := range l.public {
		if _, isType := object.(*types.TypeName); isType && l.definition(object) == wanted {
			names = append(names, object)
		}
	}
	return names
}

// resolveAliases rewrites a line in the full form so that each type has one spelling.
func (l *library) resolveAliases(line string) string {
	return fullTypeName.ReplaceAllStringFunc(line, func(fullName string) string { return l.definition(l.lookUp(fullName)) })
}

// definition is the full form of the type that a name stands for.
func (l *library) definition(typeName types.Object) string {
	alias, isAlias := typeName.Type().(*types.Alias)
	if !isAlias {
		return l.fullName(typeName)
	}
	if alias.TypeParams().Len() == 0 {
		return l.resolveAliases(l.spell(types.Unalias(alias)))
	}
	// A generic alias is another name for its target only if it passes on its parameters as they are.
	target, isNamed := types.Unalias(alias).(*types.Named)
	same := func(argument types.Type, parameter *types.TypeParam) bool { return argument == types.Type(parameter) }
	if isNamed && slices.EqualFunc(slices.Collect(target.TypeArgs().Types()), slices.Collect(alias.TypeParams().TypeParams()), same) {
		return l.fullName(target.Obj())
	}
	return l.fullName(typeName)
}
