package integration_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
)

func TestARenamedTypeMatchesByItsGivenName(t *testing.T) {
	type Coins struct{ Count int32 }
	type Purse struct{ Count int32 }
	server, client := runner.NewGame(), runner.NewGame()
	archenet.Replicate[Coins](server)
	archenet.Replicate[Purse](client, archenet.Named("Coins"))

	m := runner.Start(t, server, nettest.Config{}, 0)
	c, err := m.JoinWith(client)
	require.NoError(t, err)
	require.NoError(t, m.Start())
	archenet.Set(m.World, m.Body(c), Coins{7})
	m.Rest()
	assert.Equal(t, &Purse{7}, archenet.Get[Purse](c.World, m.Copy(c, m.Body(c))))
}
