package rooms

import (
	"cmp"
	"errors"
	"log/slog"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/admission"
)

// Room is one match in a host. Use it only from the function that opens it, and from the room's hooks and systems.
type Room struct {
	// Config is what [NewServer] makes the server with. It starts as a copy of the host's, and may be changed until then.
	// Its Restore is set for a room that is carried on from the store, and then its Load is ignored.
	Config archenet.ServerConfig

	host *Host
	name string
	slot int
	// opener is the network of the client who opened the room, if that counts against a limit.
	opener   netip.Prefix
	log      *slog.Logger
	listener *listener
	// stop is closed when the room begins to end.
	stop      chan struct{}
	handOvers chan handOverRequest
	// steps goes up as the room's goroutine enters the game's code and again as it leaves, so it is odd inside.
	steps atomic.Uint64

	// Only the room's goroutine uses these. If isInline, that is the one which calls [Host.Update].
	isInline    bool
	server      server
	tickLength  time.Duration
	updateHooks []func(now time.Time)
	endHooks    []func(error)
	sampledAt   time.Time
	timing      Timing
	saver       saver

	// Only the host's loop uses this.
	watch watch

	status
}

// status is the part of a room that the host's lock guards.
type status struct {
	isOpen, isAbandoned bool
	// ending is set once, when the room begins to end.
	ending      *ending
	maxPlayers  int
	hasAccounts bool
	// accounts has every player's account, even if it is empty.
	accounts map[archenet.PlayerID]string
	holds    []hold
	// firstWait is how long the room waits for its first player. It is zero for one that a client opened.
	firstWait    time.Duration
	hasHadPlayer bool
	sample       sample
}

// server is an [archenet.Server] of any input type.
type server interface {
	Update(now time.Time) error
	Tick() int64
	Stats() archenet.ServerStats
	Save() (*archenet.Save, error)
	HandOver(write func(*archenet.Save) error) error
	Close() error
}

func newRoom(h *Host, name string, slot int, opener netip.Prefix) *Room {
	r := &Room{
		Config: h.config.Server, host: h, name: name, slot: slot, opener: opener,
		log: h.log.With("room", name), listener: &listener{host: h},
		stop: make(chan struct{}), handOvers: make(chan handOverRequest),
		status: status{maxPlayers: h.config.Server.MaxPlayers, accounts: map[archenet.PlayerID]string{}},
	}
	r.Config.Logger = r.log
	r.wrapHooks()
	return r
}

// NewServer makes a room's server, with the room's Config. Call it once, from the function that opens the room.
// The host updates the server and closes it. To end the match sooner, close the server from one of its hooks or systems.
// Rooms may share a game, but not a world.
func NewServer[I any](room *Room, game *archenet.Game[I], world *ecs.World) (*archenet.Server[I], error) {
	if room.server != nil {
		return nil, errors.New("rooms: NewServer was called twice for one room")
	}
	config := room.Config
	if config.Restore != nil {
		config.Load = nil
	}
	if config.SignIn != nil {
		room.keepHeldPlaces(&config)
	}
	s, err := archenet.NewServer(game, world, config)
	if err != nil {
		return nil, err
	}
	room.server, room.tickLength = s, game.TickLength()
	s.Accept(room.listener)
	followPlayers(room, s, &config)
	return s, nil
}

// followPlayers keeps a room's status true to its server.
func followPlayers[I any](room *Room, s *archenet.Server[I], config *archenet.ServerConfig) {
	mu := &room.host.mu
	s.OnJoin(func(p archenet.Player) {
		mu.Lock()
		defer mu.Unlock()
		room.seat(p.ID, s.AccountOf(p))
	})
	s.OnLeave(func(p archenet.Player, _ error) {
		mu.Lock()
		defer mu.Unlock()
		delete(room.accounts, p.ID)
	})
	mu.Lock()
	defer mu.Unlock()
	room.maxPlayers = cmp.Or(config.MaxPlayers, admission.DefaultMaxPlayers)
	room.hasAccounts = config.SignIn != nil
	for _, restored := range s.Players() {
		room.accounts[restored.ID], room.hasHadPlayer = s.AccountOf(restored), true
	}
}

// Name has passed [CheckName].
func (r *Room) Name() string { return r.name }

// OnUpdate has update called after each of the server's Updates, on the room's goroutine. It is the place for what a
// server of its own would do in its loop.
func (r *Room) OnUpdate(update func(now time.Time)) { r.updateHooks = append(r.updateHooks, update) }

// OnEnd has end called when the room is over and its server has closed, even if opening it failed. The error is nil
// unless the room failed, panicked or hung, or is [ErrHandedOver].
// A room that hangs calls it only if it ever returns.
func (r *Room) OnEnd(end func(error)) { r.endHooks = append(r.endHooks, end) }
