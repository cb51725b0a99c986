package save

import (
	"errors"
	"fmt"
	"math"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/journal"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/timeline"
)

// The limits on a save's lists, each and all together.
const (
	maxFacts, maxPlayers, maxEntities = 1 << 16, 1 << 16, 1 << 20
	maxElements                       = 1 << 24
	// MaxRuns is how many hand-overs in a row a client may miss.
	MaxRuns = 16
)

// Match is what a save holds.
type Match struct {
	// Facts describe the game, as in a recording.
	Facts [][2]string
	Seed  uint64
	// Tick is the game's, and NetTick the network's. Speed is the newest change of it, if HasSpeed.
	Tick, NetTick int64
	HasSpeed      bool
	Speed         timeline.Segment
	Level         string
	Epoch         uint32
	LastID        ecs.NetID

	Places
	// Marked has, for each of the markers that only the server knows of, the entities that have it.
	Marked [MarkerCount][]ecs.NetID
	Grants []Grant
	// Entities is coded as in a recording's keyframe.
	Entities []byte
}

// Places is who is in a match.
type Places struct {
	// IsHandOver says that the server stopped with this save, and so has sent and taken nothing that it lacks.
	IsHandOver bool
	Secret     protocol.Secret
	// Runs are the processes that have run the match without a break.
	Runs       []uint64
	LastPlayer ecs.PlayerID
	Players    []Player
	// Absent have entities in a loaded world, and have yet to join.
	Absent  []Player
	Dropped []Dropped
}

// Player is one player's place.
type Player struct {
	ID                           ecs.PlayerID
	Name, Account, Address, Room string
	Profile                      []byte
	Spectator, IsHost, IsAway    bool
	// These are the hashes of the secrets that give a client the place.
	Resume, Token, UsedToken protocol.Hash
	// First is the player whose connection they share as Slot, or zero.
	First ecs.PlayerID
	Slot  uint32
	// Budget is zero for the server's own.
	Budget   int
	Focus    ecs.NetID
	ReadyFor uint32
	// Presses and Actions number the newest that the server has dealt with, and has received.
	Presses uint32
	Actions uint64
	// Mail is zero unless the save is a hand-over.
	Mail Mail
}

// Mail is what is on its way between the server and one client. Messages and actions are packets.
type Mail struct {
	WentBackFrom uint64
	// HasLevel is whether the client had loaded the level, so that its actions may name entities.
	HasLevel       bool
	Received, Sent uint64
	// Unconfirmed have been sent. Queued and Verdicts have yet to be, and name entities by their IDs or keys.
	Unconfirmed, Queued, Verdicts [][]byte
	Waiting                       []Action
}

// Action is one that has yet to run.
type Action struct {
	Epoch  uint32
	Packet []byte
}

// Dropped is a player who may not have heard why they were dropped.
type Dropped struct {
	Resume protocol.Hash
	Code   uint8
	Reason string
}

// Grant says who predicts an entity. Package ownership documents the lists.
type Grant struct {
	ID                                           ecs.NetID
	OwnerWatches                                 bool
	Guests, Excluded, Refused, Suspended, Nearby []ecs.PlayerID
}

// Encode returns the content of a save.
func (m *Match) Encode() ([]byte, error) {
	c := coder{w: new(journal.Writer), room: maxElements}
	c.match(m)
	if c.room < 0 {
		return nil, errors.New("the match has more players, grants or waiting messages than a save may hold")
	}
	return append(c.w.Bytes(), m.Entities...), nil
}

// Decode reads what [Match.Encode] wrote.
func Decode(content []byte) (*Match, error) {
	c, m := coder{r: new(journal.Reader), room: maxElements}, new(Match)
	c.r.Reset(content)
	c.match(m)
	if m.HasSpeed {
		c.r.Fail(timeline.CheckSpeed(m.Speed.Speed))
	}
	if err := c.r.Err(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	m.Entities = content[len(content)-c.r.BitsLeft()/8:]
	return m, nil
}

func (c *coder) match(m *Match) {
	list(c, &m.Facts, maxFacts, func(c *coder, fact *[2]string) {
		text(c, &fact[0])
		text(c, &fact[1])
	})
	c.word(&m.Seed)
	c.tick(&m.Tick)
	c.tick(&m.NetTick)
	c.flag(&m.HasSpeed)
	c.tick(&m.Speed.NetTick)
	c.tick(&m.Speed.Tick)
	c.float(&m.Speed.Speed)
	text(c, &m.Level)
	c.count(&m.Epoch)
	c.id(&m.LastID)
	c.places(&m.Places)
	for i := range m.Marked {
		list(c, &m.Marked[i], maxEntities, (*coder).id)
	}
	list(c, &m.Grants, maxEntities, (*coder).grant)
}

func (c *coder) word(v *uint64)           { number(c, v, math.MaxUint64) }
func (c *coder) count(v *uint32)          { number(c, v, math.MaxUint32) }
func (c *coder) tick(v *int64)            { number(c, v, protocol.MaxTick/2) }
func (c *coder) id(v *ecs.NetID)          { number(c, v, uint64(ecs.FirstProvisional/4)) }
func (c *coder) playerID(v *ecs.PlayerID) { number(c, v, math.MaxUint32) }

func (c *coder) places(p *Places) {
	c.flag(&p.IsHandOver)
	c.raw(p.Secret[:])
	list(c, &p.Runs, MaxRuns, (*coder).word)
	c.playerID(&p.LastPlayer)
	list(c, &p.Players, maxPlayers, (*coder).player)
	list(c, &p.Absent, maxPlayers, (*coder).player)
	list(c, &p.Dropped, maxPlayers, func(c *coder, d *Dropped) {
		c.raw(d.Resume[:])
		number(c, &d.Code, math.MaxUint8)
		text(c, &d.Reason)
	})
}

func (c *coder) player(p *Player) {
	c.playerID(&p.ID)
	for _, field := range [...]*string{&p.Name, &p.Account, &p.Address, &p.Room} {
		text(c, field)
	}
	text(c, &p.Profile)
	for _, field := range [...]*bool{&p.Spectator, &p.IsHost, &p.IsAway} {
		c.flag(field)
	}
	for _, hash := range [...]*protocol.Hash{&p.Resume, &p.Token, &p.UsedToken} {
		c.raw(hash[:])
	}
	c.playerID(&p.First)
	c.count(&p.Slot)
	number(c, &p.Budget, math.MaxInt)
	c.id(&p.Focus)
	c.count(&p.ReadyFor)
	c.count(&p.Presses)
	number(c, &p.Actions, 2*protocol.MaxActionNumber)
	c.mail(&p.Mail)
}

func (c *coder) mail(m *Mail) {
	c.word(&m.WentBackFrom)
	c.flag(&m.HasLevel)
	c.word(&m.Received)
	c.word(&m.Sent)
	for _, packets := range [...]*[][]byte{&m.Unconfirmed, &m.Queued, &m.Verdicts} {
		list(c, packets, maxElements, text[[]byte])
	}
	list(c, &m.Waiting, maxElements, func(c *coder, a *Action) {
		c.count(&a.Epoch)
		text(c, &a.Packet)
	})
}

func (c *coder) grant(g *Grant) {
	c.id(&g.ID)
	c.flag(&g.OwnerWatches)
	for _, players := range [...]*[]ecs.PlayerID{&g.Guests, &g.Excluded, &g.Refused, &g.Suspended, &g.Nearby} {
		list(c, players, maxPlayers, (*coder).playerID)
	}
}
