package client

import (
	"math"
	"time"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/mailbox"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/transport"
)

// patience is how long a message waits for its entity on a working link. One that went out of sight at once never comes.
const patience = 10 * time.Second

// Mail carries the game's messages between a client and the server.
type Mail struct {
	// Hooks has those of each kind of message.
	Hooks [][]func(words []uint64)

	types      mailbox.Types
	world      *state.World
	connection *Connection
	level      *Level
	inbox      mailbox.Inbox
	joiner     mailbox.Joiner
	outbox     mailbox.Outbox
	queue      mailbox.Queue
}

// NewMail returns mail that keeps at most maxBytes each way, and takes and sends no message over maxReceived and maxSent bytes.
func NewMail(types mailbox.Types, w *state.World, connection *Connection, level *Level, maxBytes, maxReceived, maxSent int) *Mail {
	return &Mail{
		Hooks: make([][]func([]uint64), len(types)), types: types, world: w, connection: connection, level: level,
		inbox:  mailbox.Inbox{Types: types},
		outbox: mailbox.Outbox{Types: types, MaxBytes: maxBytes, MaxMessageBytes: maxSent},
		joiner: mailbox.Joiner{Types: types, MaxMessageBytes: maxReceived},
		queue:  mailbox.Queue{Types: types, MaxBytes: maxBytes},
	}
}

// Send sends a message, or queues it if it is reliable and cannot leave yet.
func Send[M any](m *Mail, value M) error {
	c := m.connection
	if c.Err != nil {
		return c.Err
	}
	message, err := mailbox.NewMessage(m.types, value, m.world.Context)
	if err != nil {
		return err
	}
	if err := m.outbox.Send(c.current, message, m.level.epoch, c.now); err != nil {
		return err
	}
	// What cannot be written ends the client at its next Update.
	return m.outbox.Write(c.current)
}

func (m *Mail) reconnect(welcome protocol.Welcome) error {
	m.inbox.Reconnect()
	m.outbox.Reconnect(int(min(welcome.MessageRate, math.MaxInt32)))
	return m.outbox.Confirm(welcome.Receipt)
}

// startAfresh drops all that is on its way, and counts from the start.
func (m *Mail) startAfresh() {
	m.inbox = mailbox.Inbox{Types: m.types, Sender: m.inbox.Sender}
	m.outbox = mailbox.Outbox{Types: m.types, MaxBytes: m.outbox.MaxBytes, MaxMessageBytes: m.outbox.MaxMessageBytes}
	m.queue = mailbox.Queue{Types: m.types, MaxBytes: m.queue.MaxBytes}
}

// flush sends a receipt if one is due, and the messages that there is now room or credit for.
func (m *Mail) flush() {
	c := m.connection
	if c.Err != nil || c.current == nil {
		return
	}
	m.inbox.SendReceipt(c.current, c.now)
	if err := m.outbox.Write(c.current); err != nil {
		c.blameServer(err)
	}
}

func (m *Mail) take(lane transport.Lane, packet []byte, isThisLevel bool) error {
	if lane == transport.Stream {
		whole, err := m.joiner.Join(packet)
		if whole == nil {
			return err
		}
		// A message that came in parts has its own prefix.
		var kind protocol.Kind
		kind, isThisLevel, _ = protocol.SplitPrefix(whole, m.level.epoch)
		if kind != protocol.KindMessage {
			return protocol.Unexpected(kind)
		}
		packet = whole
	}
	message, isNew, err := m.inbox.Open(lane, packet, isThisLevel)
	if !isNew {
		return err
	}
	message.Arrived = m.connection.now
	return m.queue.Hold(message)
}

// deliverDue hands the game the messages whose entities have come, or never will.
func (m *Mail) deliverDue() { m.queue.Release(m.isDue, m.deliver) }

func (m *Mail) deliverAll() { m.queue.Release(mailbox.Always, m.deliver) }

func (m *Mail) isDue(message *mailbox.Message) bool {
	c := m.connection
	if c.Err != nil || c.now.Sub(message.Arrived) > patience && c.now.Sub(c.lastTrouble) > patience {
		return true
	}
	return !m.types.RefersTo(message, func(reference uint64) bool {
		isID := reference&1 == 0
		id, mirror := ecs.NetID(reference>>1), m.level.Mirror
		if isID && m.world.Directory.Resolve(reference).IsZero() {
			return !mirror.Absent(id, message.Tick)
		}
		// The game's hook may read the entity's views, which it gets when the view time reaches it.
		return isID && !mirror.HasViews(id)
	})
}

func (m *Mail) deliver(message mailbox.Message) {
	for _, receive := range m.Hooks[message.Kind] {
		receive(message.Words)
	}
}
