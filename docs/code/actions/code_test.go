package actions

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

func TestTheShopSellsUntilTheGoldRunsOut(t *testing.T) {
	m, err := nettest.New(newGame(), nettest.Config{Link: nettest.Poor})
	require.NoError(t, err)
	serve(m.Server)
	ecs.GetResource[Purse](m.World).Gold = 30
	c, err := m.Join()
	require.NoError(t, err)

	_, err = archenet.Submit(c, Buy{Swords: 2})
	require.NoError(t, err)
	var shown []string
	require.NoError(t, buy(c.Client, func(text string) { shown = append(shown, text) }))
	_, err = archenet.Submit(c, SetSpeed{0})
	require.NoError(t, errors.Join(err, m.Run(3*time.Second), m.Converge(time.Second)))
	assert.Equal(t, Purse{Gold: 10, Swords: 2}, *ecs.GetResource[Purse](c.World))
	assert.Equal(t, []string{"not enough gold for 2"}, shown)
	assert.Zero(t, c.Speed())
}
