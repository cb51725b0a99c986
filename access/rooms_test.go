package access_test

import (
	"crypto/ed25519"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/access"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/rooms"
	"github.com/archenet/archenet/ticket"
)

func TestWhomTheGuardKeepsOutOpensNoRoomAndKeepsTheirTicket(t *testing.T) {
	p := newProcess(t, access.Config{PlayersPerAddress: 1})
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	tickets, err := ticket.NewChecker(ticket.Config{Keys: []ed25519.PublicKey{public}})
	require.NoError(t, err)
	issue := func(account, room string) archenet.ClientConfig {
		token, err := ticket.Sign(private, ticket.Ticket{Account: account, Room: room, Server: tickets.Server()})
		require.NoError(t, err)
		return archenet.ClientConfig{Room: room, Token: []byte(token)}
	}
	config := rooms.Config{Server: archenet.ServerConfig{SignIn: p.guard.SignIn(tickets.SignIn)}}
	host, err := rooms.New(config, func(room *rooms.Room) error {
		world := ecs.NewWorld()
		server, err := rooms.NewServer(room, runner.NewGame(), &world)
		if err == nil {
			access.Enforce(p.guard, server)
		}
		return err
	})
	require.NoError(t, err)
	defer host.Close()
	p.host = host
	join := func(address string, config archenet.ClientConfig) *player {
		joiner := p.dial(host, address, config)
		p.run(time.Second)
		return joiner
	}

	require.NoError(t, p.guard.Ban(access.Ban{Account: "eve"}))
	ann, bobsTicket := join("192.0.2.1:1", issue("ann", "red")), issue("bob", "blue")
	p.requirePlaying(ann)
	p.requireEnded(join("192.0.2.1:2", bobsTicket), archenet.ErrRefused, overLimit)
	p.requireEnded(join("192.0.2.2:1", issue("eve", "green")), archenet.ErrRefused, "your account is banned")
	assert.EqualValues(t, 1, host.Stats().Opened)

	p.requirePlaying(join("192.0.2.3:1", bobsTicket))
	require.NoError(t, p.guard.Ban(access.Ban{Account: "ann"}))
	p.run(time.Second)
	p.requireEnded(ann, archenet.ErrKicked, "your account is banned")
}
