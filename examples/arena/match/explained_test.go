package match

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
	shared "github.com/archenet/archenet/examples/internal/match"
)

func TestEveryMispredictionOfAFightHasAKnownCause(t *testing.T) {
	config := shared.Config{Bots: 8, Duration: 5 * time.Second, Seed: 1, Explain: true, Server: archenet.ServerConfig{Seed: 3}}
	report, err := shared.Simulate(t.Context(), Describe(rules.Settings{}), config)
	require.NoError(t, err)
	assert.Contains(t, report.Explain.String(), "(entity)")
	assert.NotContains(t, report.Explain.String(), string(archenet.CauseUnknown))
}
