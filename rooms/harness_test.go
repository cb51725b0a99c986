package rooms_test

import (
	"context"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/rooms"
	"github.com/archenet/archenet/transport"
)

const frame = 20 * time.Millisecond

type (
	server = archenet.Server[runner.Input]
	game   = archenet.Game[runner.Input]
)

// Note is a message, and Label a component, that carry a test's text.
type (
	Note  struct{ Text string }
	Label struct{ Text string }
)

func newGame() *game {
	g := runner.NewGame(archenet.TickRate(50))
	archenet.Message[Note](g)
	archenet.Replicate[Label](g)
	return g
}

// match is one room, as the function that opened it saw it.
type match struct {
	*server
	room  *rooms.Room
	world *ecs.World
}

// openMatch gives each player who joins a room a runner.
func openMatch(room *rooms.Room, g *game) (*match, error) {
	world := ecs.NewWorld()
	s, err := rooms.NewServer(room, g, &world)
	if err != nil {
		return nil, err
	}
	s.OnJoin(func(p archenet.Player) { s.Own(p, runner.Spawn(&world)) })
	return &match{s, room, &world}, nil
}

// player is a client with its world and link.
type player struct {
	*archenet.Client[runner.Input]
	world  *ecs.World
	shaper *transport.Shaper
}

// x is where the player's own runner is.
func (p *player) x() float32 {
	query := generic.NewFilter1[runner.Position]().With(generic.T[runner.Input]()).Query(p.world)
	var x float32
	for query.Next() {
		x = query.Get().X
	}
	return x
}

// site is a host and its clients, on virtual time.
type site struct {
	*rooms.Host
	t       testing.TB
	game    *game
	network *transport.Memory
	now     time.Time
	link    transport.Link
	players []*player
	// matches has the newest room of each name, and opened the name of each room in turn.
	matches map[string]*match
	opened  []string
	// before and after, if set, are called round the making of a room's server.
	before func(*rooms.Room) error
	after  func(*match)
}

func newSite(t testing.TB, config rooms.Config) *site {
	s := &site{t: t, game: newGame(), now: time.Unix(1e9, 0), matches: map[string]*match{}}
	s.start(config)
	return s
}

// start makes a new host, on a new network.
func (s *site) start(config rooms.Config) {
	host, err := rooms.New(config, s.open)
	require.NoError(s.t, err)
	s.Host, s.network = host, transport.NewMemory(transport.Limits{})
	host.Accept(s.network)
	s.opened = nil
	s.t.Cleanup(func() { require.NoError(s.t, host.Close()) })
}

func (s *site) open(room *rooms.Room) error {
	s.opened = append(s.opened, room.Name())
	if s.before != nil {
		if err := s.before(room); err != nil {
			return err
		}
	}
	m, err := openMatch(room, s.game)
	if err != nil {
		return err
	}
	s.matches[room.Name()] = m
	if s.after != nil {
		s.after(m)
	}
	return nil
}

// dialer reaches whichever host the site has at the time.
type dialer struct {
	site   *site
	shaper *transport.Shaper
}

func (d dialer) Dial() transport.Conn { return d.site.network.Dialer(d.shaper).Dial() }

func (s *site) dial(config archenet.ClientConfig) *player {
	world, shaper := ecs.NewWorld(), transport.NewShaper(s.link, uint64(len(s.players)))
	client, err := archenet.NewClient(dialer{s, shaper}, s.game, &world, config)
	require.NoError(s.t, err)
	p := &player{client, &world, shaper}
	s.players = append(s.players, p)
	return p
}

// try returns a client that is playing, or has been refused.
func (s *site) try(config archenet.ClientConfig) *player {
	s.t.Helper()
	p := s.dial(config)
	s.until(time.Minute, func() bool { return p.Err() != nil || p.State() == archenet.Playing })
	return p
}

// join returns a client that is playing in a room.
func (s *site) join(room string) *player {
	s.t.Helper()
	p := s.try(archenet.ClientConfig{Room: room})
	require.NoError(s.t, p.Err())
	return p
}

// tryAs is try, for a host whose SignIn is signInByToken.
func (s *site) tryAs(account, room string) *player {
	s.t.Helper()
	return s.try(archenet.ClientConfig{Room: room, Token: []byte(account)})
}

func signInByToken(_ context.Context, who archenet.Applicant) (archenet.Admission, error) {
	return archenet.Admission{Account: string(who.Token)}, nil
}

func requireEnded(t testing.TB, p *player, cause error, reason string) {
	t.Helper()
	require.ErrorIs(t, p.Err(), cause)
	require.ErrorContains(t, p.Err(), reason)
}

func (s *site) step() {
	s.now = s.now.Add(frame)
	if err := s.Update(s.now); err != nil {
		require.ErrorIs(s.t, err, archenet.ErrShutdown)
	}
	for _, p := range s.players {
		_ = p.Update(s.now) // a test asks each client's Err
	}
}

func (s *site) play(d time.Duration) {
	for range d / frame {
		s.step()
	}
}

func (s *site) until(limit time.Duration, done func() bool) {
	s.t.Helper()
	for end := s.now.Add(limit); !done(); s.step() {
		require.True(s.t, s.now.Before(end), "still waiting after %v", limit)
	}
}

// requireMoves has a player run for a second.
func (s *site) requireMoves(p *player) {
	s.t.Helper()
	from := p.x()
	p.SetInput(runner.Input{X: 1})
	s.play(time.Second)
	p.SetInput(runner.Input{})
	s.play(time.Second)
	require.NoError(s.t, p.Err())
	require.InDelta(s.t, from+runner.Speed, p.x(), 1)
}

func (s *site) names() (names []string) {
	for _, room := range s.Rooms() {
		names = append(names, room.Name)
	}
	return names
}
