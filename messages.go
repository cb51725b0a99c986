package archenet

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/transport"
)

// indexOf finds T among the marked events or messages. marker is the call that would have marked it.
func indexOf[T any](types []*mark.Type, marker string) (int, error) {
	wanted := reflect.TypeFor[T]()
	if at := slices.IndexFunc(types, func(t *mark.Type) bool { return t.Type == wanted }); at >= 0 {
		return at, nil
	}
	return 0, fmt.Errorf("archenet: %v is not marked: call archenet.%s[%[1]v](game)", wanted, marker)
}

// decoder returns T's index, and a function that turns its words into a value. It panics if T is not marked.
func decoder[T any](types []*mark.Type, marker string, context *layout.Context) (int, func([]uint64) T) {
	at, err := indexOf[T](types, marker)
	if err != nil {
		panic(err.Error())
	}
	value := new(T)
	return at, func(words []uint64) T {
		*value = *new(T)
		types[at].Layout.StoreAll(unsafe.Pointer(value), words, layout.Quantized, context)
		return *value
	}
}

func newLetter[M any](types []*mark.Type, message M, context *layout.Context) (letter, error) {
	at, err := indexOf[M](types, "Message")
	if err != nil {
		return letter{}, err
	}
	return letter{kind: at, words: types[at].Layout.Append(nil, unsafe.Pointer(&message), layout.Quantized, context)}, nil
}

// OnEvent has hear called with news of each event of type E, from Update and never during a resimulation.
// Play it when heard.Status.New(), which is true exactly once. It panics if E was not marked with [Event].
func OnEvent[E, I any](c *Client[I], hear func(event E, heard Heard)) {
	at, decode := decoder[E](c.game.registry.Events(), "Event", c.world.Context)
	c.hooks.events[at] = append(c.hooks.events[at], func(words []uint64, heard Heard) { hear(decode(words), heard) })
}

// OnMessage has receive called with each message of type M from the server. One that refers to an entity waits
// for it to appear; an entity that this client cannot see reads as zero. It panics if M was not marked with [Message].
func OnMessage[M, I any](c *Client[I], receive func(message M)) {
	at, decode := decoder[M](c.game.registry.Messages(), "Message", c.world.Context)
	c.hooks.messages[at] = append(c.hooks.messages[at], func(words []uint64) { receive(decode(words)) })
}

// OnPlayerMessage has receive called with each message of type M from a player. It panics if M was not marked with [Message].
func OnPlayerMessage[M, I any](s *Server[I], receive func(from Player, message M)) {
	at, decode := decoder[M](s.game.registry.Messages(), "Message", s.world.Context)
	s.hooks.messages[at] = append(s.hooks.messages[at], func(from Player, words []uint64) { receive(from, decode(words)) })
}

// Send sends a message to the server. A reliable one waits while the client is connecting or reconnecting.
func Send[M, I any](c *Client[I], message M) error {
	if c.err != nil {
		return c.err
	}
	l, err := newLetter(c.mail.types, message, c.world.Context)
	if err != nil {
		return err
	}
	if err := c.mail.send(c.conn, l, c.epoch); !errors.Is(err, errMailFull) {
		return err
	}
	return fmt.Errorf("archenet: %w: %w", errMailFull, transport.ErrBacklog)
}

// SendTo sends a message to some players. Those who have left are skipped.
func SendTo[M, I any](s *Server[I], message M, to ...Player) error {
	// References stay handles until the snapshot that numbers their entities has gone.
	l, err := newLetter(s.game.registry.Messages(), message, &layout.Context{Clamped: s.world.Context.Clamped})
	if err != nil {
		return err
	}
	// Handles, a tick and a number are at least as long as what will go.
	measure := mailbox{types: s.game.registry.Messages(), maxMessage: s.maxMessage(), sent: 1 << 32}
	if _, err := measure.encode(letter{kind: l.kind, tick: s.tick.Number, words: l.words}, 0); err != nil {
		return err
	}
	for _, p := range to {
		if seat := s.byID[p.ID]; seat != nil && seat.mail.hold(l) != nil {
			s.dismiss(seat, ended(ErrProtocol, errMailFull.Error()))
		}
	}
	return nil
}

// Broadcast sends a message to every player.
func Broadcast[M, I any](s *Server[I], message M) error { return SendTo(s, message, s.Players()...) }

// postMail sends a seat's messages. One with references goes only straight after a snapshot.
func (s *Server[I]) postMail(seat *seat[I], afterSnapshot bool) {
	m := &seat.mail
	if len(m.waiting) == 0 {
		return
	}
	due := func(l *letter) bool {
		return !m.types[l.kind].Layout.HasRefs() || afterSnapshot && seat.peer != nil && seat.conn != nil
	}
	m.release(due, func(l letter) {
		if t := m.types[l.kind]; t.Layout.HasRefs() {
			l.tick, l.words = s.tick.Number, slices.Clone(l.words)
			t.Layout.EachRef(l.words, layout.Quantized, func(word *uint64) { *word = s.referenceFor(seat, *word) })
		}
		if err := m.send(seat.conn, l, s.level.Epoch); err != nil {
			s.dismiss(seat, ended(ErrProtocol, err.Error()))
		}
	})
}

// referenceFor turns a raw handle into what it is for this player.
func (s *Server[I]) referenceFor(seat *seat[I], handle uint64) uint64 {
	e := *(*arche.Entity)(unsafe.Pointer(&handle))
	if id := s.world.Directory.ID(e); id != 0 && !seat.peer.Sees(id) {
		return 0
	}
	return s.world.Directory.Word(e)
}

// deliverMail hands the game the messages whose entities have come, or never will.
func (c *Client[I]) deliverMail() {
	// An entity that went out of sight at once is never mentioned again.
	const patience = 10 * time.Second
	if len(c.mail.waiting) == 0 {
		return
	}
	due := func(l *letter) bool {
		resolved := true
		c.mail.types[l.kind].Layout.EachRef(l.words, layout.Quantized, func(word *uint64) {
			isID := *word != 0 && *word&1 == 0
			if isID && c.world.Directory.Resolve(*word).IsZero() && l.tick >= c.level.Tick && !c.mirror.Absent(NetID(*word>>1), l.tick) {
				resolved = false
			}
		})
		return resolved || c.now.Sub(l.came) > patience
	}
	c.mail.release(due, func(l letter) {
		for _, receive := range c.hooks.messages[l.kind] {
			receive(l.words)
		}
	})
}
