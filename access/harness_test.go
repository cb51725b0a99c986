package access_test

import (
	"context"
	"errors"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/access"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/rooms"
	"github.com/archenet/archenet/transport"
)

// process is some rooms under one guard, and their clients, on virtual time.
type process struct {
	t     require.TestingT
	now   time.Time
	guard *access.Guard
	rooms []*room
	// host, if set, has more rooms.
	host *rooms.Host
	// confirmed counts the admissions that went all the way, as would spend a ticket.
	confirmed int
	players   []*player
}

type room struct {
	*archenet.Server[runner.Input]
	isHung bool
}

func newProcess(t require.TestingT, config access.Config) *process {
	p := &process{t: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	config.Now = func() time.Time { return p.now }
	p.guard = access.New(config)
	return p
}

// signIn takes each client's word for its account.
func (p *process) signIn(_ context.Context, who archenet.Applicant) (archenet.Admission, error) {
	if string(who.Token) == "wrong" {
		return archenet.Admission{}, errors.New("wrong password")
	}
	return archenet.Admission{Account: string(who.Token), Confirm: func() error {
		p.confirmed++
		return nil
	}}, nil
}

func (p *process) open() *room {
	return p.openWith(archenet.ServerConfig{SignIn: p.guard.SignIn(p.signIn)})
}

func (p *process) openWith(config archenet.ServerConfig) *room {
	world := ecs.NewWorld()
	config.AdmitInline = true
	server, err := archenet.NewServer(runner.NewGame(), &world, config)
	require.NoError(p.t, err)
	server.OnJoin(func(player archenet.Player) {
		if !player.Spectator {
			server.Own(player, runner.Spawn(&world))
		}
	})
	access.Enforce(p.guard, server)
	p.rooms = append(p.rooms, &room{Server: server})
	return p.rooms[len(p.rooms)-1]
}

// player is a client with a network of its own, on which it has any address that the test likes.
type player struct {
	*archenet.Client[runner.Input]
	address string
	link    *transport.Shaper
	script  func(time.Duration) runner.Input
}

// network is the server's end of a player's network.
type network struct {
	*transport.Memory
	address *string
}

func (n network) Accept() (transport.Conn, bool) {
	conn, ok := n.Memory.Accept()
	return connFrom{conn, *n.address}, ok
}

type connFrom struct {
	transport.Conn
	address string
}

func (c connFrom) RemoteAddress() string { return c.address }

// join returns a player who has had time to be admitted or refused.
func (p *process) join(r *room, address, account string) *player {
	joiner := p.dial(r, address, archenet.ClientConfig{Token: []byte(account)})
	p.run(time.Second / 2)
	return joiner
}

// move cuts a player's link until the server has them away, and then lets them resume from another address.
func (p *process) move(player *player, address string) {
	player.link.SetOutage(true)
	p.run(17 * time.Second)
	player.address = address
	player.link.SetOutage(false)
	p.run(8 * time.Second)
}

func (p *process) dial(r interface{ Accept(transport.Listener) }, address string, config archenet.ClientConfig) *player {
	joiner, memory := &player{address: address, link: transport.NewShaper(transport.Link{}, 1)}, transport.NewMemory(transport.Limits{})
	r.Accept(network{memory, &joiner.address})
	world := ecs.NewWorld()
	var err error
	joiner.Client, err = archenet.NewClient(memory.Dialer(joiner.link), runner.NewGame(), &world, config)
	require.NoError(p.t, err)
	p.players = append(p.players, joiner)
	return joiner
}

func (p *process) run(d time.Duration) {
	for end := p.now.Add(d); p.now.Before(end); p.now = p.now.Add(time.Second / 30) {
		if p.host != nil {
			require.NoError(p.t, p.host.Update(p.now))
		}
		for _, r := range p.rooms {
			if !r.isHung {
				_ = r.Update(p.now) // A test may have closed it.
			}
		}
		for _, player := range p.players {
			if player.script != nil {
				player.SetInput(player.script(time.Duration(p.now.UnixNano()) % time.Hour))
			}
			_ = player.Update(p.now) // The test looks at Err.
		}
	}
}

func (p *process) requirePlaying(players ...*player) {
	for _, player := range players {
		require.NoError(p.t, player.Err(), player.address)
		require.Equal(p.t, archenet.Playing, player.State(), player.address)
	}
}

func (p *process) requireEnded(player *player, cause error, reason string) {
	require.ErrorIs(p.t, player.Err(), cause)
	require.ErrorContains(p.t, player.Err(), reason)
}
