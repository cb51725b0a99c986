package checks

import (
	"encoding/json"
	"flag"
	"go/importer"
	"go/token"
	"io"
	"os"
	"path/filepath"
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
	promised := strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' || r == '\r' })
	broken, added := loadLibrary(t).compare(promised)
	require.Empty(t, broken, "programs may depend on these, which have been removed or changed")
	if *addToListing {
		lines := slices.Sorted(slices.Values(append(promised, added...)))
		require.NoError(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
		return
	}
	assert.Empty(t, added, "these are new: to promise them, run go test ./internal/checks -run API -add-api")
}

// loadLibrary reads the library's own packages from source, where unexported aliases can be seen,
// and its dependencies from the compiler's export data.
func loadLibrary(t *testing.T) *library {
	listing := json.NewDecoder(strings.NewReader(run(t, root, nil, "go", "list", "-export", "-deps", "-json=ImportPath,Dir,GoFiles,Export", "./...")))
	sources, exports := map[string][]string{}, map[string]string{}
	for listing.More() {
		var pkg struct {
			ImportPath, Dir, Export string
			GoFiles                 []string
		}
		require.NoError(t, listing.Decode(&pkg))
		exports[pkg.ImportPath] = pkg.Export
		if !within(pkg.ImportPath, module) || isProgram(strings.TrimPrefix(pkg.ImportPath, module+"/")) {
			continue
		}
		for _, name := range pkg.GoFiles {
			source, err := os.ReadFile(filepath.Join(pkg.Dir, name))
			require.NoError(t, err)
			sources[pkg.ImportPath] = append(sources[pkg.ImportPath], string(source))
		}
	}
	dependencies := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	return newLibrary(t, sources, dependencies)
}

// released is a small library, which the tests of the check itself change in one way at a time.
const released = `package lib

import "lib/parts"

type ID = parts.ID
type Cause string
const Late Cause = "lib.Cause"
type Config struct { Size int ` + "`json:\"size\"`" + ` }
type Option func(*settings)
type settings struct{}
type Hook interface { Call(Cause) }
type View[T any] struct { Value T }
type Server[I any] struct { Name string }
func (*Server[I]) Explain(ID, []Cause) map[Cause]View[I] { return nil }
func NewServer[I any](Config) *Server[I] { return nil }
`

// moved is released with its types in an internal package, and its server made of a part.
const moved = `package lib

import (
	"lib/internal/core"
	"lib/parts"
)

type ID = parts.ID
type Cause = core.Reason
const Late = core.Late
type Config = core.Config
type Option = core.Option
type settings = core.Settings
type Hook = core.Hook
type View[T any] = core.View[T]
type Server[I any] struct { *explainer[I] }
type explainer[J any] struct { Name string }
func (*explainer[J]) Explain(parts.ID, []core.Reason) map[core.Reason]core.View[J] { return nil }
func NewServer[I any](core.Config) *Server[I] { return nil }
`

const movedCore = `package core

type Reason string
type Other string
const Late Reason = "lib.Cause"
type Config struct { Size int ` + "`json:\"size\"`" + ` }
type Option func(*Settings)
type Settings struct{}
type Hook interface { Call(Reason) }
type View[V any] struct { Value V }
`

func smallLibrary(t *testing.T, lib, core string) *library {
	return newLibrary(t, map[string][]string{
		"lib": {lib}, "lib/internal/core": {core}, "lib/parts": {"package parts; type ID uint32"},
		"lib/internal/lib": {"package lib; type Cause string"},
	}, nil)
}

func TestTheAPICheckSeesThroughAliasesAndEmbedding(t *testing.T) {
	_, promised := smallLibrary(t, released, movedCore).compare(nil)
	require.Contains(t, promised, "lib.Server.Explain func(lib.ID, []lib.Cause) (map[lib.Cause]lib.View[I])")

	broken, added := smallLibrary(t, moved, movedCore).compare(promised)
	assert.Empty(t, broken)
	assert.Empty(t, added)

	broken, added = smallLibrary(t, moved+"func Last() core.Reason { return Late }", movedCore).compare(promised)
	assert.Empty(t, broken)
	assert.Equal(t, []string{"lib.Last func() (lib.Cause)"}, added, "a new line uses the name that a program can write")
}

func TestTheAPICheckFailsForARealBreak(t *testing.T) {
	_, promised := smallLibrary(t, released, movedCore).compare(nil)
	for name, change := range map[string]struct{ from, to, broken string }{
		"a moved type has no alias":          {"type Hook = core.Hook", "", "lib.Hook"},
		"a new type stands for an alias":     {"type Cause = core.Reason", "type Cause core.Reason", "lib.Server.Explain"},
		"an alias names a lookalike":         {"type Cause = core.Reason", "type Cause = core.Other", "lib.Late"},
		"two public names part":              {"type ID = parts.ID", "type ID parts.ID", "lib.ID"},
		"a parameter changes":                {"[]core.Reason)", "[]core.Other)", "lib.Server.Explain"},
		"a type argument changes":            {"core.View[J]", "core.View[int]", "lib.Server.Explain"},
		"a generic alias changes":            {"= core.View[T]", "= core.View[[]T]", "lib.View.Value"},
		"a part is no longer embedded":       {"{ *explainer[I] }", "{ part *explainer[I] }", "lib.Server.Explain"},
		"a promoted field becomes ambiguous": {"{ *explainer[I] }", "{ *explainer[I]; twin }; type twin struct { Name string }", "lib.Server.Name"},
		"a promoted field changes":           {"Name string", "Name []byte", "lib.Server.Name"},
		"a moved field is renamed":           {"Size int", "Length int", "lib.Config.Size"},
		"a moved field's tag changes":        {`"size"`, `"length"`, "lib.Config.Size"},
		"a literal loses a field":            {"type Config struct {", "type Config struct { sizes }; type sizes struct {", "lib.Config.Size"},
		"a moved interface grows":            {"Call(Reason)", "Call(Reason); Stop()", "lib.Hook"},
		"a moved constant changes":           {`"lib.Cause"`, `"late"`, "lib.Late"},
	} {
		t.Run(name, func(t *testing.T) {
			require.Contains(t, moved+movedCore, change.from)
			edit := strings.NewReplacer(change.from, change.to)
			broken, _ := smallLibrary(t, edit.Replace(moved), edit.Replace(movedCore)).compare(promised)
			assert.True(t, slices.ContainsFunc(broken, func(line string) bool { return strings.HasPrefix(line, change.broken+" ") }), "%q", broken)
		})
	}
}

func TestTheAPICheckTellsApartPackagesOfOneName(t *testing.T) {
	_, promised := smallLibrary(t, released, movedCore).compare(nil)
	changed := strings.NewReplacer(`import "lib/parts"`, `import ("lib/parts"; twin "lib/internal/lib")`, "Call(Cause)", "Call(twin.Cause)").Replace(released)
	broken, _ := smallLibrary(t, changed, movedCore).compare(promised)
	assert.Equal(t, []string{"lib.Hook.Call func(lib.Cause) ()"}, broken)
}
