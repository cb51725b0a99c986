// Package match runs an example game's server and its bots, and measures them.
//
//   - To say how a game is played, fill in a [Description].
//   - To serve a match that others can join, see [Listen] and [Match.Run].
//   - To play a whole match of bots and get its [Report], see [Simulate].
//   - To send bots to somebody else's server or lobby, see [Visit].
package match

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/transport"
)

// Config describes a match.
type Config struct {
	Bots int
	// Duration is how long the match is measured for. To [Match.Run], zero is no limit.
	Duration time.Duration
	// Seed decides the bots' choices and their links' losses and delays.
	Seed uint64
	// Link is each bot's, in each direction.
	Link transport.Link
	// Halfway through, the first bot is not updated for Stall, and its link drops everything for Outage.
	Stall, Outage time.Duration
	// Hitch is how long the server is not updated for, from the same moment.
	Hitch time.Duration
	// Drift is the share by which the bots' clocks run fast.
	Drift float64

	// KCP has [Simulate] run in real time on loopback sockets, and Bandwidth has it report where the bytes go.
	KCP, Bandwidth bool
	// Audit and Explain switch on the library's tools of those names.
	Audit, Explain bool
	// Record names a file to record the match in. It must not exist, unless Overwrite is set.
	Record    string
	Overwrite bool
	// State names a file that [Listen] restores the match from, if it exists, and that [Match.Run] keeps it in.
	// Each signal on HandOver then has Run try to hand the match over.
	State    string
	HandOver <-chan os.Signal
	// Progress, if set, is told on each frame how much of Duration has been measured.
	Progress func(done time.Duration)

	Server archenet.ServerConfig
	// Client is every bot's. Each adds its number to the name.
	Client archenet.ClientConfig
}

// Match is a server, some bots or both, on one goroutine.
type Match[I any] struct {
	// Game is what the server and the bots play.
	Game *archenet.Game[I]
	// Server and its World are nil in a [Visit].
	Server *archenet.Server[I]
	World  *ecs.World
	// Update is Server.Update. Replace it to do more on each of the server's frames.
	Update func(now time.Time) error

	description Description[I]
	config      Config
	bots        []*botClient[I]
	dial        dialFunc
	// endRecording is nil unless the match is being recorded.
	endRecording func() error
	// state and accounts are nil unless the match is kept in a file.
	state    *stateFile
	accounts *botAccounts

	start   time.Time
	elapsed time.Duration
	// ticker paces the frames. Without one, time is virtual.
	ticker *time.Ticker
	// halfway is when the stall, the outage and the hitch begin, or zero until that is known.
	halfway time.Duration
	// resting says that the bots give no more input.
	resting bool
}

// dialFunc returns a way to a server, over a link.
type dialFunc func(*transport.Shaper) (transport.Dialer, error)

// botClient is one bot with its client and its link.
type botClient[I any] struct {
	*archenet.Client[I]
	bot    Bot[I]
	shaper *transport.Shaper
	number int
	room   string
}

func newMatch[I any](description Description[I], config Config, realTime bool) *Match[I] {
	config.Server.MaxLocalPlayers = cmp.Or(config.Server.MaxLocalPlayers, description.MaxLocalPlayers)
	m := &Match[I]{Game: description.Game(config), description: description, config: config, start: time.Now()}
	if realTime {
		// Several frames to a tick, so that a late frame does not make a late tick.
		m.ticker = time.NewTicker(max(time.Millisecond, m.frame()/4))
	}
	return m
}

// Listen serves a match on a UDP address. Its bots join over KCP, once [Match.Run] is called.
func Listen[I any](address string, description Description[I], config Config) (*Match[I], error) {
	m := newMatch(description, config, true)
	if err := m.serveKCP(address); err != nil {
		return nil, cmp.Or(err, m.Close())
	}
	return m, nil
}

// Run plays until Duration has passed, ctx ends or the match is handed over. It fails if the server stops or a bot is dropped.
func (m *Match[I]) Run(ctx context.Context) error {
	for ctx.Err() == nil && (m.config.Duration == 0 || m.elapsed < m.config.Duration) {
		if err := cmp.Or(m.step(), m.dropped()); err != nil {
			return err
		}
		if m.state == nil {
			continue
		}
		select {
		case <-m.config.HandOver:
			if m.handOver() {
				return nil
			}
		default:
			m.state.saveIfDue(m.start.Add(m.elapsed), m.Server.Save)
		}
	}
	if m.state != nil {
		return m.saveWithoutPlayers()
	}
	return nil
}

// Bots returns what [Description.NewBot] has made, in order.
func (m *Match[I]) Bots() (bots []Bot[I]) {
	for _, s := range m.bots {
		bots = append(bots, s.bot)
	}
	return bots
}

// Close says goodbye to everyone. It fails if the recording is incomplete. Later calls do nothing.
func (m *Match[I]) Close() (err error) {
	// The recording ends first, so that its last state is the match's, with every player in it.
	if m.endRecording != nil {
		err, m.endRecording = m.endRecording(), nil
	}
	var goodbyes sync.WaitGroup
	for _, s := range m.bots {
		goodbyes.Go(s.Close)
	}
	goodbyes.Wait()
	if m.Server != nil {
		_ = m.Server.Close() // A client that misses its goodbye times out.
	}
	if m.ticker != nil {
		m.ticker.Stop()
	}
	return err
}

func (m *Match[I]) serveKCP(address string) error {
	// The port comes first: once it is free, the last process has written its hand-over.
	listener, err := transport.ListenKCP(address, transport.KCPConfig{Identity: m.config.Server.Identity, Limits: m.config.Server.Limits})
	if err != nil {
		return err
	}
	if err := m.serve(listener); err != nil {
		return err
	}
	return m.joinBots(m.overKCP(listener.Address()))
}

func (m *Match[I]) serveMemory() error {
	m.config.Server.AdmitInline = true
	network := transport.NewMemory(m.config.Server.Limits)
	if err := m.serve(network); err != nil {
		return err
	}
	return m.joinBots(func(shaper *transport.Shaper) (transport.Dialer, error) { return network.Dialer(shaper), nil })
}

// serve starts the server, which then owns the listener.
func (m *Match[I]) serve(listener transport.Listener) error {
	world := ecs.NewWorld()
	server, err := m.newServer(&world)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	server.Accept(listener)
	m.Server, m.Update, m.World = server, server.Update, &world
	m.description.Open(server, &world)
	if m.state != nil {
		m.dismissSpareBots()
	}
	return m.record()
}

func (m *Match[I]) newServer(world *ecs.World) (server *archenet.Server[I], err error) {
	config := m.config.Server
	if m.config.State == "" {
		return archenet.NewServer(m.Game, world, config)
	}
	m.accounts = newBotAccounts(m.config.Bots)
	config.SignIn = m.accounts.signIn
	m.state, err = openState(m.config.State, &config)
	if err != nil {
		return nil, err
	}
	server, err = archenet.NewServer(m.Game, world, config)
	if err != nil && config.Restore != nil {
		return nil, cannotRestore(fmt.Errorf("%s: %w", m.config.State, err))
	}
	return server, err
}

func (m *Match[I]) overKCP(address string) dialFunc {
	client := m.config.Client
	return func(shaper *transport.Shaper) (transport.Dialer, error) {
		return transport.KCPDialer(address, transport.KCPConfig{Shaper: shaper, Insecure: client.Insecure, Limits: client.Limits})
	}
}

func (m *Match[I]) joinBots(dial dialFunc) error {
	m.dial = dial
	for number := 1; number <= m.config.Bots; number++ {
		config := m.config.Client
		if m.accounts != nil {
			config.Token = []byte(m.accounts.token(number))
		}
		if _, err := m.addBot(number, dial, config); err != nil {
			return err
		}
	}
	return nil
}

func (m *Match[I]) addBot(number int, dial dialFunc, config archenet.ClientConfig) (*botClient[I], error) {
	s, world, err := m.newClient(number, dial, config)
	if err != nil {
		return nil, err
	}
	s.bot = m.description.NewBot(s.Client, world, m.seed(number))
	m.bots = append(m.bots, s)
	return s, nil
}

// newClient makes a client with a link and a world of its own, and no bot yet. Clients are numbered from 1.
func (m *Match[I]) newClient(number int, dial dialFunc, config archenet.ClientConfig) (*botClient[I], *ecs.World, error) {
	shaper := transport.NewShaper(m.config.Link, m.seed(number))
	dialer, err := dial(shaper)
	if err != nil {
		return nil, nil, err
	}
	world := ecs.NewWorld()
	config.Name = fmt.Sprint(cmp.Or(config.Name, "bot"), " ", number)
	client, err := archenet.NewClient(dialer, m.Game, &world, config)
	return &botClient[I]{Client: client, shaper: shaper, number: number, room: config.Room}, &world, err
}

func (m *Match[I]) seed(number int) uint64 { return m.config.Seed<<20 + uint64(number) }

// frame is one tick, or a sixtieth of a second if that is shorter.
func (m *Match[I]) frame() time.Duration { return min(m.Game.TickLength(), time.Second/60) }

// step lets one frame pass, and returns the server's error. For a bot's error, see dropped.
func (m *Match[I]) step() error {
	if m.ticker == nil {
		m.elapsed += m.frame()
	} else {
		<-m.ticker.C
		m.elapsed = time.Since(m.start)
	}
	if m.Server != nil && !m.isDuring(m.config.Hitch) {
		if err := m.Update(m.start.Add(m.elapsed)); err != nil {
			return err
		}
	}
	drifted := m.elapsed + time.Duration(float64(m.elapsed)*m.config.Drift)
	for i, s := range m.bots {
		s.shaper.SetOutage(i == 0 && m.isDuring(m.config.Outage))
		if i == 0 && m.isDuring(m.config.Stall) {
			continue
		}
		var input I
		if !m.resting {
			input = s.bot.Input(drifted)
		}
		s.SetInput(input)
		_ = s.Update(m.start.Add(drifted))
	}
	return nil
}

// isDuring reports whether a stall, an outage or a hitch of this length, which began halfway through, is still going on.
func (m *Match[I]) isDuring(length time.Duration) bool {
	return m.halfway > 0 && m.elapsed >= m.halfway && m.elapsed < m.halfway+length
}

// dropped returns why the first bot that has closed did so, or nil.
func (m *Match[I]) dropped() error {
	for i, s := range m.bots {
		if s.Err() == nil {
			continue
		}
		if s.Player() == 0 {
			return fmt.Errorf("bot %d could not join: %w", i+1, s.Err())
		}
		return fmt.Errorf("bot %d was dropped: %w", i+1, s.Err())
	}
	return nil
}
