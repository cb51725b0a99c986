package nettest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/transport"
)

// Links that real players have. Each figure holds in both directions.
var (
	LAN   = transport.Link{}
	Good  = transport.Link{Latency: 25 * time.Millisecond, Jitter: 5 * time.Millisecond}
	Poor  = transport.Link{Latency: 50 * time.Millisecond, Jitter: 20 * time.Millisecond, Loss: 0.05, Duplicate: 0.01}
	Awful = transport.Link{Latency: 125 * time.Millisecond, Jitter: 40 * time.Millisecond, Loss: 0.2, Duplicate: 0.02}
)

// Config describes a match. The zero value is a perfect link, with one frame a tick.
type Config struct {
	// Link is each client's, until its Shaper changes it.
	Link transport.Link
	// Seed is behind the links' losses and delays, and the match's random numbers.
	Seed uint64
	// Frame is the time that one [Match.Step] takes. Default: one tick.
	Frame time.Duration
	// Load, if set, is given each new world before the game is: the place to build a level.
	Load   func(world *ecs.World)
	Server archenet.ServerConfig
	// Judge has every client's frames judged, for [Report.Verdict]. See [archenet.Server.Judge].
	Judge bool
}

// Match is a server and its clients.
type Match[I any] struct {
	Server *archenet.Server[I]
	// World is the server's.
	World   *ecs.World
	Clients []*Client[I]
	// Network is what the server listens on, for tests that dial it themselves. [Match.Restart] replaces it, the server and the world.
	Network *transport.Memory

	game    *archenet.Game[I]
	config  Config
	elapsed time.Duration
	joins   uint64
	// isDown is true from Stop until Restart.
	isDown bool
}

// Client is one player in a match.
type Client[I any] struct {
	*archenet.Client[I]
	World *ecs.World
	// Shaper changes this client's link, or cuts it.
	Shaper *transport.Shaper
	// Script, if set, gives the input before each of this client's frames, from the match's time.
	Script func(elapsed time.Duration) I
	// Stalled clients are not updated.
	Stalled bool
	// Drift is how much faster this client's clock runs than the server's, as a share. It may be negative.
	Drift float64

	now time.Time
}

// start is an arbitrary moment for virtual time to begin at.
var start = time.Unix(1_000_000_000, 0)

// New starts a server for the game.
func New[I any](game *archenet.Game[I], config Config) (*Match[I], error) {
	if config.Frame < 0 {
		return nil, errors.New("nettest: Config.Frame is negative: leave it zero for one frame a tick")
	}
	config.Server.AdmitInline = true
	config.Server.Seed = cmp.Or(config.Server.Seed, config.Seed<<1|1)
	m := &Match[I]{game: game, config: config, Network: transport.NewMemory(config.Server.Limits)}
	m.World = m.newWorld()
	var err error
	m.Server, err = archenet.NewServer(game, m.World, config.Server)
	if err != nil {
		return nil, err
	}
	m.config.Frame = cmp.Or(config.Frame, game.TickLength())
	m.Server.Accept(m.Network)
	return m, nil
}

func (m *Match[I]) newWorld() *ecs.World {
	world := ecs.NewWorld()
	if m.config.Load != nil {
		m.config.Load(&world)
	}
	return &world
}

// Join adds a client, which connects as time passes. See [Match.Start].
func (m *Match[I]) Join(config ...archenet.ClientConfig) (*Client[I], error) {
	return m.JoinWith(m.game, config...)
}

// JoinWith is [Match.Join] with the client's own description of the game.
func (m *Match[I]) JoinWith(game *archenet.Game[I], config ...archenet.ClientConfig) (*Client[I], error) {
	m.joins++
	c := &Client[I]{World: m.newWorld(), Shaper: transport.NewShaper(m.config.Link, m.config.Seed<<20+m.joins), now: m.Now()}
	var err error
	c.Client, err = archenet.NewClient(dialer[I]{m, c.Shaper}, game, c.World, config...)
	if err != nil {
		return nil, err
	}
	if m.config.Judge {
		m.Server.Judge(c.Client)
	}
	m.Clients = append(m.Clients, c)
	return c, nil
}

// Now is the server's virtual time.
func (m *Match[I]) Now() time.Time { return start.Add(m.elapsed) }

// Elapsed is the virtual time since the match began.
func (m *Match[I]) Elapsed() time.Duration { return m.elapsed }

// Now is this client's virtual time.
func (c *Client[I]) Now() time.Time { return c.now }

// Step lets one frame pass: the server is updated, then each client. It returns the server's error.
// A client that has closed keeps its own in Err.
func (m *Match[I]) Step() error {
	m.elapsed += m.config.Frame
	var err error
	if !m.isDown {
		err = m.Server.Update(m.Now())
	}
	for _, c := range m.Clients {
		c.now = c.now.Add(time.Duration(float64(m.config.Frame) * (1 + c.Drift)))
		if c.Stalled {
			continue
		}
		if c.Script != nil && c.Err() == nil {
			c.SetInput(c.Script(m.elapsed))
		}
		_ = c.Update(c.now)
	}
	return err
}

// Run lets a length of time pass.
func (m *Match[I]) Run(d time.Duration) error {
	for end := m.elapsed + d; m.elapsed+m.config.Frame/2 < end; {
		if err := m.Step(); err != nil {
			return err
		}
	}
	return nil
}

// RunUntil lets time pass until done is true. It fails if that takes longer than limit.
func (m *Match[I]) RunUntil(limit time.Duration, done func() bool) error {
	for end := m.elapsed + limit; !done(); {
		if m.elapsed >= end {
			return fmt.Errorf("nettest: still waiting after %v (seed %d)", limit, m.config.Seed)
		}
		if err := m.Step(); err != nil {
			return err
		}
	}
	return nil
}

// Start lets time pass until every client that has not left is playing. It fails if one is refused or dropped.
func (m *Match[I]) Start() error {
	err := m.RunUntil(2*time.Minute, func() bool {
		return !slices.ContainsFunc(m.Clients, func(c *Client[I]) bool { return c.Err() == nil && c.State() != archenet.Playing })
	})
	if m.Server.Err() != nil {
		return m.Server.Err()
	}
	for i, c := range m.Clients {
		if c.Err() != nil && !errors.Is(c.Err(), archenet.ErrLeft) {
			return fmt.Errorf("nettest: client %d could not join (seed %d): %w", i, m.config.Seed, c.Err())
		}
	}
	return err
}

// Difference returns the first way in which a client that has not left differs from the server now, or nil.
func (m *Match[I]) Difference() error {
	for i, c := range m.Clients {
		if errors.Is(c.Err(), archenet.ErrLeft) {
			continue
		}
		if err := m.Server.Compare(c.Client); err != nil {
			return fmt.Errorf("client %d: %w", i, err)
		}
	}
	return nil
}

// Converge lets time pass until every client has the server's entities and values, views included.
// Bring the world to rest first. It fails if that takes longer than limit, and says what differs.
func (m *Match[I]) Converge(limit time.Duration) error {
	for end := m.elapsed + limit; ; {
		difference := m.Difference()
		if difference == nil {
			return nil
		}
		if m.elapsed >= end {
			if hash := m.Server.StateHash(); m.Run(time.Second) == nil && m.Server.StateHash() != hash {
				difference = fmt.Errorf("%w; the server's world is still changing, so bring it to rest first (Scenario.Rest)", difference)
			}
			return fmt.Errorf("nettest: no convergence after %v (seed %d): %w", limit, m.config.Seed, difference)
		}
		if err := m.Run(max(m.config.Frame, 100*time.Millisecond)); err != nil {
			return err
		}
	}
}
