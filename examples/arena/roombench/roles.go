//go:build unix

package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/bot"
	"github.com/archenet/archenet/examples/arena/host"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/rooms"
	"github.com/archenet/archenet/transport"
)

const (
	tickRate = 60
	// frameLength is the bots'.
	frameLength = time.Second / tickRate
	joinTimeout = 20 * time.Second
	loopback    = "127.0.0.1:0"
)

var (
	settings     = rules.Settings{Model: rules.EveryTick, TickRate: tickRate}
	serverConfig = archenet.ServerConfig{MaxPlayers: botsPerMatch}
)

func playRole(role string, arguments []string) error {
	switch role {
	case "host":
		maxRooms, err := strconv.Atoi(arguments[0])
		if err != nil {
			return err
		}
		return hostRooms(maxRooms)
	case "alone":
		return serveAlone()
	default:
		return runBots(arguments)
	}
}

func hostRooms(maxRooms int) error {
	game := rules.NewGame(settings)
	h, err := rooms.New(rooms.Config{MaxRooms: maxRooms, Server: serverConfig}, func(room *rooms.Room) error {
		world := ecs.NewWorld()
		server, err := rooms.NewServer(room, game, &world)
		if err == nil {
			host.Open(server, &world, settings)
		}
		return err
	})
	if err != nil {
		return err
	}
	listener, err := transport.ListenKCP(loopback, transport.KCPConfig{})
	if err != nil {
		return err
	}
	h.Accept(listener)
	last := h.Stats()
	go h.Run(context.Background())
	return answerParent(h.Address(), func() (usage, error) {
		before, now := last, h.Stats()
		last = now
		return usage{
			Rooms: len(now.Rooms), Players: len(now.Total.Players),
			Due: now.DueTicks - before.DueTicks, Late: now.LateTicks - before.LateTicks,
			UsedInputs:    now.Total.UsedInputs - before.Total.UsedInputs,
			MissingInputs: now.Total.MissingInputs - before.Total.MissingInputs,
			BytesSent:     now.Total.Listeners[0].BytesSent - before.Total.Listeners[0].BytesSent,
			BytesReceived: now.Total.Listeners[0].BytesReceived - before.Total.Listeners[0].BytesReceived,
		}, nil
	})
}

// serveAlone is the plainest loop that a server can have. If it fails, its bots do.
func serveAlone() error {
	world := ecs.NewWorld()
	server, err := archenet.Listen(loopback, rules.NewGame(settings), &world, serverConfig)
	if err != nil {
		return err
	}
	host.Open(server, &world, settings)
	address := server.Address()
	go func() {
		for ticks := time.Tick(time.Second / tickRate); server.Update(time.Now()) == nil; {
			<-ticks
		}
	}()
	return answerParent(address, func() (usage, error) { return usage{}, nil })
}

// runBots takes an address and a room for each match.
func runBots(matches []string) error {
	game := rules.NewGame(settings)
	var teams []*team
	var joining sync.WaitGroup
	began := time.Now()
	for match := range slices.Chunk(matches, 2) {
		// Real matches do not all start at once, nor tick in step.
		time.Sleep(time.Until(began.Add(time.Duration(len(teams)) * frameLength * 7 / 11)))
		t, err := joinMatch(game, match[0], match[1], uint64(len(teams)))
		if err != nil {
			return err
		}
		teams = append(teams, t)
		joining.Add(1)
		go t.play(sync.OnceFunc(joining.Done))
	}
	joined := make(chan struct{})
	go func() {
		joining.Wait()
		close(joined)
	}()
	select {
	case <-joined:
	case <-time.After(joinTimeout):
		return fmt.Errorf("the bots were not all playing after %v, having used %.0f%% of a core: close other programs, or ask for fewer rooms",
			joinTimeout, 100*cpuTime().Seconds()/time.Since(began).Seconds())
	}
	return answerParent("playing", func() (usage, error) { return reportAll(teams) })
}

// reportAll asks every team at once. On a machine that is behind, each is slow to give up its lock.
func reportAll(teams []*team) (sum usage, err error) {
	used, errs := make([]usage, len(teams)), make([]error, len(teams))
	var asking sync.WaitGroup
	for i, t := range teams {
		asking.Go(func() { used[i], errs[i] = t.report() })
	}
	asking.Wait()
	for _, u := range used {
		sum.Frames += u.Frames
		sum.Moved += u.Moved
	}
	return sum, cmp.Or(errs...)
}

// team is the bots of one match.
type team struct {
	mu      sync.Mutex
	players []*player
	frames  int64
}

type player struct {
	*bot.Bot
	client *archenet.Client[rules.Input]
	world  ecs.World
	// lastSeenAt is where it was at the last report.
	lastSeenAt rules.Point
}

func joinMatch(game *archenet.Game[rules.Input], address, room string, seed uint64) (*team, error) {
	dialer, err := transport.KCPDialer(address, transport.KCPConfig{})
	if err != nil {
		return nil, err
	}
	t := new(team)
	for i := range uint64(botsPerMatch) {
		p := &player{world: ecs.NewWorld()}
		p.client, err = archenet.NewClient(dialer, game, &p.world, archenet.ClientConfig{Room: room})
		if err != nil {
			return nil, err
		}
		p.Bot = bot.New(p.client, &p.world, seed*botsPerMatch+i, false)
		t.players = append(t.players, p)
	}
	return t, nil
}

func (t *team) isJoining() bool {
	return slices.ContainsFunc(t.players, func(p *player) bool { return p.client.Err() == nil && p.client.State() != archenet.Playing })
}

// play calls joined after each frame on which every bot is playing, or has failed.
func (t *team) play(joined func()) {
	began := time.Now()
	for range time.Tick(frameLength) {
		t.mu.Lock()
		for _, p := range t.players {
			now := time.Now()
			p.client.SetInput(p.Input(now.Sub(began)))
			_ = p.client.Update(now) // the next report has it
		}
		t.frames++
		if !t.isJoining() {
			joined()
		}
		t.mu.Unlock()
	}
}

// report returns what the team has done since its last.
func (t *team) report() (used usage, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	used.Frames, t.frames = t.frames, 0
	for _, p := range t.players {
		if err := p.client.Err(); err != nil {
			return used, fmt.Errorf("a bot was dropped: %w", err)
		}
		own := generic.NewFilter1[rules.Position]().With(generic.T[rules.Fighter](), generic.T[archenet.Mine]())
		for query := own.Query(&p.world); query.Next(); {
			if at := query.Get().Point; at != p.lastSeenAt {
				used.Moved, p.lastSeenAt = used.Moved+1, at
			}
		}
	}
	return used, nil
}
