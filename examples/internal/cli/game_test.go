package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/examples/internal/match"
	"github.com/archenet/archenet/examples/internal/walker"
)

// runWalker runs a command line of a game that has no flags of its own, and returns its standard output.
func runWalker(t *testing.T, line string, more ...string) (string, error) {
	out, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	require.NoError(t, err)
	defer out.Close()
	stdout := os.Stdout
	os.Stdout = out
	defer func() { os.Stdout = stdout }()

	game := Game[walker.Input]{MaxPlayers: 3, Describe: walker.Describe}
	failure := Program{Name: "walker", Commands: game.Commands()}.Run(t.Context(), append(strings.Fields(line), more...))
	printed, err := os.ReadFile(out.Name())
	require.NoError(t, err)
	return string(printed), failure
}

func TestSimPrintsAGamesOwnKeysAfterTheSharedOnes(t *testing.T) {
	table, err := runWalker(t, "sim -duration 1s")
	require.NoError(t, err)
	assert.Regexp(t, `converged +true\nstate_hash +\S+\nwalkers +3\n$`, table)

	object, err := runWalker(t, "sim -duration 1s -players 2 -json")
	require.NoError(t, err)
	assert.Regexp(t, `"converged":true,"state_hash":"\w+","walkers":2}\n$`, object)
}

func TestATableHasARowForEachKindOfNumberAndNoneForAHiddenField(t *testing.T) {
	full := &struct {
		Houses uint8   `json:"houses,omitempty"`
		Share  float32 `json:"share"`
		Hidden int     `json:"-"`
	}{3, 0.5, 1}
	var table strings.Builder
	require.NoError(t, printTable(&table, match.Result{Full: full}))
	assert.Equal(t, "houses  3\nshare   0.50\n", table.String())
}

func TestUsageErrorsHaveTheGamesNameAndLimits(t *testing.T) {
	for line, want := range map[string]string{
		"join":           "write walker join ADDRESS",
		"sim -players 4": "from 1 to 3",
		"replay file":    "give -verify",
	} {
		_, err := runWalker(t, line)
		assert.ErrorAs(t, err, &UsageError{}, line)
		assert.ErrorContains(t, err, want, line)
	}
}

func TestAGameWithNoSettingsVerifiesItsRecordings(t *testing.T) {
	file := filepath.Join(t.TempDir(), "match")
	played, err := runWalker(t, "sim -duration 1s -record", file)
	require.NoError(t, err)
	verified, err := runWalker(t, "replay -verify", file)
	require.NoError(t, err)
	_, hash, found := strings.Cut(verified, "state_hash  ")
	require.True(t, found, verified)
	assert.Contains(t, played, hash)
}
