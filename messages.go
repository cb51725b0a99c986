package archenet

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
)

// longestReference is that of an ID which a million spawns a second reach after four years.
const longestReference = 1<<48 - 1

// indexOf finds T among the marked events or messages. marker is the call that would have marked it.
func indexOf[T any](types []*mark.Type, marker string) (int, error) {
	wanted := reflect.TypeFor[T]()
	if at := slices.IndexFunc(types, func(t *mark.Type) bool { return t.Type == wanted }); at >= 0 {
		return at, nil
	}
	return 0, fmt.Errorf("archenet: %v is not marked: call archenet.%s[%[1]v](game) before a server or a client is made from the game", wanted, marker)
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
// One that is too large is refused with transport.ErrLimit, and one over MaxMailBytes with transport.ErrBacklog.
func Send[M, I any](c *Client[I], message M) error {
	if c.err != nil {
		return c.err
	}
	l, err := newLetter(c.mail.types, message, c.world.Context)
	if err != nil {
		return err
	}
	if err := c.mail.send(c.conn, l, c.epoch); err != nil {
		return err
	}
	if !c.mail.types[l.kind].Unreliable {
		c.mail.chargeOutgoing(c.now)
	}
	// What cannot be written ends the client at its next Update.
	return c.mail.write(c.conn)
}

// SendTo sends a message to some players, at the end of this Update or the next. Those who have left are skipped.
// One that is too large is refused with transport.ErrLimit.
func SendTo[M, I any](s *Server[I], message M, to ...Player) error {
	// References stay handles until the snapshot that numbers their entities has gone.
	types := s.game.registry.Messages()
	l, err := newLetter(types, message, &layout.Context{Clamped: s.world.Context.Clamped})
	if err != nil {
		return err
	}
	// The caller must hear of a message that might not fit, so measure the longest that it can become.
	longest := withReferences(types, l, func(handle uint64) uint64 { return min(handle, 1) * longestReference })
	longest.tick = maxTick
	measure := mailbox{types: types, maxMessage: s.maxMessage(), sent: math.MaxUint32}
	if _, err := measure.encode(longest, 0); err != nil {
		return err
	}
	for _, p := range to {
		if seat := s.byID[p.ID]; seat != nil && seat.end == nil {
			if err := seat.mail.hold(l); err != nil {
				s.dismiss(seat, faultOf(err))
			}
		}
	}
	return nil
}

// withReferences returns a letter whose references have been translated. It leaves l's words, which seats share, alone.
func withReferences(types []*mark.Type, l letter, translate func(uint64) uint64) letter {
	if shape := types[l.kind].Layout; shape.HasRefs() {
		l.words = slices.Clone(l.words)
		shape.EachRef(l.words, layout.Quantized, func(word *uint64) { *word = translate(*word) })
	}
	return l
}

// Broadcast sends a message to every player.
func Broadcast[M, I any](s *Server[I], message M) error { return SendTo(s, message, s.Players()...) }

// postMail sends a seat's messages. One that refers to an entity goes only straight after a snapshot.
func (s *Server[I]) postMail(seat *seat[I], afterSnapshot bool) {
	if seat.end != nil {
		return
	}
	m, watching := &seat.mail, seat.peer != nil && seat.conn != nil
	err := s.releaseMail(seat, func(l *letter) bool {
		t := m.types[l.kind]
		if watching && afterSnapshot || !watching && t.Unreliable {
			return true
		}
		return !refersToAny(t, l, isSet)
	})
	if err != nil {
		s.dismiss(seat, faultOf(err))
	}
}

// flushMail sends all of a seat's messages, when no more snapshots of this level will come.
func (s *Server[I]) flushMail(seat *seat[I]) {
	if err := s.releaseMail(seat, func(*letter) bool { return true }); err != nil {
		s.dismiss(seat, faultOf(err))
	}
}

func (s *Server[I]) releaseMail(seat *seat[I], due func(*letter) bool) (err error) {
	m := &seat.mail
	m.release(due, func(l letter) {
		// After a failure, a later message must not take the lost one's place.
		if t := m.types[l.kind]; err != nil || t.Unreliable && seat.peer == nil && refersToAny(t, &l, isSet) {
			return
		}
		l = withReferences(m.types, l, func(handle uint64) uint64 { return s.referenceFor(seat, handle) })
		l.tick = s.tick.Number
		err = m.send(seat.conn, l, s.level.Epoch)
	})
	return cmp.Or(m.write(seat.conn), err)
}

func isSet(reference uint64) bool { return reference != 0 }

func refersToAny(t *mark.Type, l *letter, matches func(word uint64) bool) (found bool) {
	t.Layout.EachRef(l.words, layout.Quantized, func(word *uint64) { found = found || matches(*word) })
	return found
}

// referenceFor turns a raw handle into what it is for this player.
func (s *Server[I]) referenceFor(seat *seat[I], handle uint64) uint64 {
	if seat.peer == nil || s.wasReset() {
		return 0
	}
	e := *(*arche.Entity)(unsafe.Pointer(&handle))
	switch id := s.world.Directory.ID(e); {
	case id == 0:
		return s.world.Directory.Word(e)
	case seat.peer.Sees(id):
		// Even if it has a key: a client that did not load it must know to wait.
		return uint64(id) << 1
	}
	return 0
}

// deliverMail hands the game the messages whose entities have come, or never will.
func (c *Client[I]) deliverMail() {
	// An entity that went out of sight at once is never mentioned again.
	const patience = 10 * time.Second
	c.mail.release(func(l *letter) bool {
		if c.err != nil || c.now.Sub(l.came) > patience && c.now.Sub(c.lastTrouble) > patience {
			return true
		}
		return !refersToAny(c.mail.types[l.kind], l, func(word uint64) bool {
			isID := word != 0 && word&1 == 0
			return isID && c.world.Directory.Resolve(word).IsZero() && !c.mirror.Absent(NetID(word>>1), l.tick)
		})
	}, c.deliver)
}

func (c *Client[I]) deliver(l letter) {
	for _, receive := range c.hooks.messages[l.kind] {
		receive(l.words)
	}
}
