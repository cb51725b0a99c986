package match

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
)

func TestEveryMispredictionOfAFightHasAKnownCause(t *testing.T) {
	report, err := Simulate(t.Context(), Config{Bots: 8, Duration: 5 * time.Second, Seed: 1, Explain: true, Server: archenet.ServerConfig{Seed: 3}})
	require.NoError(t, err)
	assert.Contains(t, report.Explain.String(), "(entity)")
	assert.NotContains(t, report.Explain.String(), string(archenet.CauseUnknown))
}
