package integration_test

import (
	"testing"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/transport"
)

// awaitedConn notes whether anyone has waited for its goodbye to leave.
type awaitedConn struct {
	transport.Conn
	awaited bool
}

func (c *awaitedConn) Dial() transport.Conn { return c }

func (c *awaitedConn) Done() <-chan struct{} {
	c.awaited = true
	done := make(chan struct{})
	close(done)
	return done
}

func TestClosingBeforeTheWelcomeStillWaitsForTheGoodbye(t *testing.T) {
	world, conn := ecs.NewWorld(), &awaitedConn{Conn: transport.NewMemory(transport.Limits{}).Dialer(nil).Dial()}
	client, err := archenet.NewClient(conn, runner.NewGame(), &world)
	require.NoError(t, err)
	client.Close()
	assert.ErrorIs(t, conn.Err(), transport.ErrClosed)
	assert.True(t, conn.awaited)
}
