package web

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/bot"
	"github.com/archenet/archenet/examples/arena/host"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/transport"
)

const (
	// patience is long, because the browser draws with no GPU.
	patience = 60 * time.Second
	markup   = "<img src=x><b>me</b>"
)

var buildOnce = sync.OnceValues(func() (program, error) {
	for _, folder := range []string{"client", "../window"} {
		if _, err := os.ReadDir(folder); err != nil { // so that a change there is not answered from the test cache
			return program{}, err
		}
	}
	return build(context.Background())
})

// live is a match in real time: a site, a server, and one bot on KCP.
type live struct {
	*Site
	t *testing.T

	mu     sync.Mutex
	world  ecs.World
	server *archenet.Server[rules.Input]
	bot    *archenet.Client[rules.Input]
	// chat is what the bot has heard. left has why each name left, and aways counts the links that timed out.
	chat  []rules.Chat
	left  map[string]error
	aways int
	// skipped is added to the clock. While hurrying it grows, so that timeouts pass quickly.
	skipped  time.Duration
	hurrying bool
}

// startLive starts a match with room for this many beside the bot. It refuses the name "banned".
func startLive(t *testing.T, places int) *live {
	findChromium(t)
	site, err := serve(t.Context(), Config{Listen: "127.0.0.1:0"}, func(context.Context) (program, error) { return buildOnce() })
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, site.Close()) })

	settings, botWorld := rules.Settings{Calm: true}, ecs.NewWorld()
	m := &live{Site: site, t: t, world: ecs.NewWorld(), left: map[string]error{}}
	m.server, err = archenet.Listen("127.0.0.1:0", rules.NewGame(settings), &m.world, archenet.ServerConfig{
		MaxPlayers: places + 1, ResumeWindow: time.Minute,
		Admit: func(_ context.Context, applicant archenet.Applicant) error {
			if applicant.Name == "banned" {
				return errors.New(markup)
			}
			return nil
		},
	})
	require.NoError(t, err)
	m.server.Accept(site.Listener)
	host.Open(m.server, &m.world, settings)
	m.server.OnLeave(func(p archenet.Player, why error) { m.left[p.Name] = why })
	m.server.OnAway(func(archenet.Player) { m.aways++ })

	dialer, err := transport.KCPDialer(m.server.Address(), transport.KCPConfig{})
	require.NoError(t, err)
	m.bot, err = archenet.NewClient(dialer, rules.NewGame(settings), &botWorld, archenet.ClientConfig{Name: "bot"})
	require.NoError(t, err)
	archenet.OnMessage(m.bot, func(line rules.Chat) { m.chat = append(m.chat, line) })

	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { m.run(bot.New(m.bot, &botWorld, 1, true)) })
	m.until("the bot joins", func() bool { return m.bot.State() == archenet.Playing })
	return m
}

func (m *live) run(brain *bot.Bot) {
	start := time.Now()
	for ticks := time.Tick(time.Second / 60); m.t.Context().Err() == nil; <-ticks {
		m.do(func() {
			if m.hurrying {
				m.skipped += 200 * time.Millisecond
			}
			now := time.Now().Add(m.skipped)
			assert.NoError(m.t, m.server.Update(now))
			m.bot.SetInput(brain.Input(now.Sub(start)))
			assert.NoError(m.t, m.bot.Update(now))
		})
	}
	m.bot.Close()
	assert.NoError(m.t, m.server.Close())
}

func (m *live) do(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

// until waits for something to be true of the match.
func (m *live) until(what string, holds func() bool) {
	m.t.Helper()
	require.Eventually(m.t, func() (held bool) {
		m.do(func() { held = holds() })
		return held
	}, patience, 10*time.Millisecond, what)
}

// hurryUntil is like until, with the match's clock running fast.
func (m *live) hurryUntil(what string, holds func() bool) {
	m.t.Helper()
	m.until(what, func() bool {
		m.hurrying = !holds()
		return !m.hurrying
	})
}

func (m *live) untilHeard(line rules.Chat) {
	m.t.Helper()
	m.until("the bot hears "+line.Text, func() bool { return slices.Contains(m.chat, line) })
}

// player returns whoever has a name. Their ID is zero if they are not in the match. Call it within do or until.
func (m *live) player(name string) (found archenet.PlayerStats) {
	for _, p := range m.server.Stats().Players {
		if p.Name == name {
			found = p
		}
	}
	return found
}

// untilPlaying waits for the server to use fresh input from a player, and returns them.
func (m *live) untilPlaying(name string) (p archenet.PlayerStats) {
	m.t.Helper()
	m.do(func() { p = m.player(name) })
	before := p
	m.until(name+" plays", func() bool {
		p = m.player(name)
		return p.UsedInputs > 0 && p.UsedInputs != before.UsedInputs && !p.Away
	})
	return p
}

// bodyOf returns a component of a player's body. Call it within do or until.
func bodyOf[T any](m *live, name string) *T {
	return archenet.Get[T](&m.world, m.server.Owned(m.player(name).Player)[0])
}

// walk has push steer a player toward the middle, to the right for 1 and to the left for -1, until the server has moved them.
func (m *live) walk(name string, push func(way float32, meanwhile func())) {
	m.t.Helper()
	m.untilPlaying(name)
	var from float32
	m.do(func() { from = bodyOf[rules.Position](m, name).X })
	way := float32(1)
	if from > 0 {
		way = -1
	}
	push(way, func() {
		m.until("the server moves "+name, func() bool { return way*(bodyOf[rules.Position](m, name).X-from) > 1 })
	})
}
