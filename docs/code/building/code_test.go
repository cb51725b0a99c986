package building

import (
	"errors"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
)

func TestAHouseIsBuiltAndBulldozedOnTheNextFrameWithNoMisprediction(t *testing.T) {
	m, err := nettest.New(newGame().With(archenet.Audit()), nettest.Config{Link: nettest.Good})
	require.NoError(t, err)
	ecs.GetResource[Stock](m.World).Wood = 5
	c, err := m.Join()
	require.NoError(t, err)
	require.NoError(t, errors.Join(m.Start(), m.Run(2*time.Second)))
	houses := func() []ecs.Entity {
		return new(archenet.Ordered).Entities(c.World, ecs.All(ecs.ComponentID[House](c.World)))
	}

	for tile := range uint16(6) {
		_, err := archenet.Submit(c, Build{tile})
		require.NoError(t, err)
	}
	require.NoError(t, m.Step())
	require.Len(t, houses(), 5)
	_, err = archenet.Submit(c, Bulldoze{houses()[0]})
	require.NoError(t, err)
	for range 60 {
		require.NoError(t, m.Step())
		require.Len(t, houses(), 4)
		require.Equal(t, []uint8{0, 1, 1, 1, 1, 0}, ecs.GetResource[Map](c.World).Tiles[:6])
	}
	require.NoError(t, m.Difference())
	assert.Zero(t, m.Report().Mispredictions)
	assert.Empty(t, m.Report().Findings)
}
