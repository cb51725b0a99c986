package server

import (
	"errors"
	"fmt"
	"slices"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/pipeline"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/serial"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

// Receive is the server's stage "receive". It admits new players, and reads every player's packets: inputs go to the
// resource [inputlog.Buffers], acks to the sender of snapshots, and messages to the game's hooks.
type Receive[I any] struct {
	pipeline.Stateless
	*Sessions[I]
	// Admit takes new connections as far as each can go.
	Admit func(now time.Time)

	reader wire.Reader
	// parsedLocals are the other players whose inputs were in the last packet.
	parsedLocals []*Session[I]
	spare        *inputlog.Buffer[I]
}

func (r *Receive[I]) Update(*arche.World) {
	now := r.clock.Now
	r.Admit(now)
	for _, s := range r.All {
		s.noteActivity(now)
		if s.first != nil {
			continue
		}
		if s.Conn != nil {
			r.receiveFrom(s)
			r.admitLocals(s)
		} else if s.End == nil {
			r.waitFor(s)
		}
		r.reportLag(s)
	}
	r.RemoveLeavers()
}

// waitFor gives up the place of a player with no connection, once it has been kept for long enough.
func (r *Receive[I]) waitFor(s *Session[I]) {
	now := r.clock.Now
	if s.awaySince.IsZero() {
		// The match has just been restored.
		s.awaySince, s.ActiveAt = now, now
	}
	switch waited := now.Sub(s.awaySince); {
	case !s.isAway && waited > protocol.RestartGrace:
		r.markAway(s)
	case s.isAway && waited > r.config.ResumeWindow:
		s.End = fmt.Errorf("%w: %w", protocol.ErrResumeExpired, transport.ErrTimeout)
	}
}

func (r *Receive[I]) receiveFrom(s *Session[I]) {
	now := r.clock.Now
	s.Conn.Update(now)
	// Ask before reading. Otherwise the last messages and the goodbye could both arrive after the last Receive.
	connErr := protocol.ConnErr(s.Conn)
	for s.End == nil {
		lane, packet, ok := s.Conn.Receive()
		if !ok {
			break
		}
		if fault := r.take(s, lane, packet); fault != nil {
			r.Dismiss(s, protocol.FaultOf(fault))
		}
	}
	switch {
	case s.End != nil:
	case connErr == nil:
		s.inbox.SendReceipt(s.Conn, now)
	case (errors.Is(connErr, transport.ErrTimeout) || errors.Is(connErr, protocol.ErrSuspended)) && r.config.ResumeWindow > 0:
		r.markAway(s)
	default:
		s.End = connErr
		// Whatever code a client's goodbye claims, all that it can say is that it is going, or that we are at fault.
		var end *protocol.EndError
		if errors.As(connErr, &end) && !protocol.IsFault(end) {
			end.Cause = protocol.ErrLeft
		}
	}
}

// take handles a packet, and returns an error if its sender must go.
func (r *Receive[I]) take(s *Session[I], lane transport.Lane, packet []byte) error {
	s.Meter.Received(packet)
	kind, isThisLevel, err := protocol.SplitPrefix(packet, r.Level.Epoch)
	switch {
	case err != nil:
	case lane == transport.Datagram && !isThisLevel:
		s.Meter.OldLevelPackets++
	case lane == transport.Datagram:
		err = r.takeDatagram(s, kind, packet)
	default:
		err = r.takeFromStream(s, kind, isThisLevel, packet)
	}
	if err == nil || errors.Is(err, transport.ErrLimit) {
		return err
	}
	return s.Meter.Bad(lane, err, r.clock.Now)
}

func (r *Receive[I]) takeDatagram(s *Session[I], kind protocol.Kind, packet []byte) error {
	switch {
	case kind == protocol.KindInput && s.Peer != nil:
		return r.takeInput(s, packet)
	case kind == protocol.KindInput && r.isRestored && s.uplink.seen.Newest() == 0:
		// The client has yet to hear that this is another process.
		return nil
	case kind == protocol.KindMessage:
		return r.takeMessage(s, transport.Datagram, packet, true)
	}
	return protocol.Unexpected(kind)
}

func (r *Receive[I]) takeFromStream(s *Session[I], kind protocol.Kind, isThisLevel bool, packet []byte) error {
	// Only a client that has had its welcome writes to the stream, and so it has its new token.
	s.keys.usedToken = protocol.Hash{}
	if kind == protocol.KindInput && len(r.Actions.types) > 0 {
		return r.takeActions(s, packet, isThisLevel)
	}
	if kind == protocol.KindReceipt {
		// The server's own messages bound the receipts that are news, so those do not count against the player's rate.
		if isNews, err := s.outbox.TakeReceipt(packet); isNews || err != nil {
			return err
		}
	}
	// The transport limits its own packets, and one of those can hold hundreds of these.
	if err := s.inbox.Charge(r.clock.Now); err != nil {
		return err
	}
	switch kind {
	case protocol.KindReceipt:
		return nil
	case protocol.KindMessage:
		return r.takeMessage(s, transport.Stream, packet, isThisLevel)
	case protocol.KindReady:
		return r.takeReady(s, packet)
	}
	return protocol.Unexpected(kind)
}

func (r *Receive[I]) takeMessage(s *Session[I], lane transport.Lane, packet []byte, isThisLevel bool) error {
	message, isNew, err := s.inbox.Open(lane, packet, isThisLevel)
	if isNew {
		s.ActiveAt = r.clock.Now
		for _, receive := range r.Hooks.Messages[message.Kind] {
			receive(s.Player, message.Words)
		}
	}
	return err
}

func (r *Receive[I]) takeReady(s *Session[I], packet []byte) error {
	ready, err := protocol.ReadyCodec.Decode(packet)
	if err != nil || ready.Epoch != r.Level.Epoch {
		return err
	}
	if s.Peer != nil {
		s.missedEvents.take(ready, s.Peer.EventsSent())
		return nil
	}
	s.missedEvents.take(ready, 0)
	s.uplink.skipTo(int64(min(ready.Inputs, protocol.MaxTick)))
	r.startSnapshots(s)
	r.announceReady(s)
	return nil
}

// announceReady tells the game of a connection's players, once in each level, when its client has loaded that.
func (ss *Sessions[I]) announceReady(s *Session[I]) {
	for _, player := range append([]*Session[I]{s}, s.Locals...) {
		if s.Peer != nil && player.readyFor != ss.Level.Epoch+1 {
			player.readyFor = ss.Level.Epoch + 1
			callEach(ss.Hooks.Ready, player.Player)
		}
	}
}

func (r *Receive[I]) takeActions(s *Session[I], packet []byte, isThisLevel bool) error {
	r.reader.Reset(packet[1:])
	r.Actions.parse(&r.reader)
	if err := protocol.ExpectEnd(&r.reader); err != nil {
		return fmt.Errorf("bad actions: %w", err)
	}
	return r.Actions.accept(s, transport.Stream, isThisLevel)
}

// parseSections reads what may follow an input: the inputs of the connection's other players, and repeated actions.
func (r *Receive[I]) parseSections(s *Session[I], reader *wire.Reader) error {
	r.parsedLocals, r.Actions.parsed = r.parsedLocals[:0], r.Actions.parsed[:0]
	for sections := 0; protocol.HasSection(reader); sections++ {
		player := reader.Uvarint()
		at := slices.IndexFunc(s.Locals, func(local *Session[I]) bool { return uint64(local.ID) == player })
		switch {
		case sections == protocol.MaxLocalPlayers:
			reader.Fail(errors.New("an input has too many sections"))
		case player == 0:
			r.Actions.parse(reader)
		case at < 0:
			// The player has left, and the client has yet to hear of it.
			_ = r.spareInputs().Parse(reader)
		default:
			_ = s.Locals[at].Inputs.Parse(reader)
			r.parsedLocals = append(r.parsedLocals, s.Locals[at])
		}
	}
	return protocol.ExpectEnd(reader)
}

// spareInputs returns a buffer that steers nothing.
func (r *Receive[I]) spareInputs() *inputlog.Buffer[I] {
	if r.spare == nil {
		r.spare = inputlog.NewBuffer(r.format, r.sim.World, 0)
	}
	return r.spare
}

// takeInput parses all of a packet before it takes any of it.
func (r *Receive[I]) takeInput(s *Session[I], packet []byte) error {
	const bits = protocol.InputSequenceBits
	reader := &r.reader
	reader.Reset(packet[1:])
	// After a silence the number can be far ahead, but it is never far behind.
	sequence := serial.Nearest(reader.Bits(bits), bits, s.uplink.seen.Newest()+1<<(bits-2))
	if reader.Err() == nil && sequence <= s.uplink.obsolete {
		return nil
	}
	if s.Peer.ParseAck(reader) != nil || s.Inputs.Parse(reader) != nil || r.parseSections(s, reader) != nil {
		return reader.Err()
	}
	arrived := r.clock.Arrival()
	isNew, isNewest := s.uplink.note(sequence, arrived)
	if isNew {
		s.Peer.AcceptAck(r.clock.Now)
		_, acked, held := s.Peer.Sequences()
		s.lag.noteAck(r.clock.Now, acked, held)
	}
	// Over the limit the buffer hears nothing, and so goes neutral.
	if isNewest && !s.lag.isOverLimit {
		arrival := inputlog.Arrival{Time: arrived, OldestSeen: arrived - r.longestHonestLag(s)}
		s.Inputs.Accept(arrival)
		for _, local := range r.parsedLocals {
			local.Inputs.Accept(arrival)
		}
	}
	return r.Actions.accept(s, transport.Datagram, true)
}

// longestHonestLag is the most ticks that can lie between what an honest player sees and their press's arrival.
func (r *Receive[I]) longestHonestLag(s *Session[I]) float64 {
	// The longest interpolation delay, before jitter, and a slow frame at each end.
	const delayIntervals, frames = 4, 4
	_, deviation := s.Peer.RoundTrip()
	return float64(s.lag.roundTrip.Mean()+4*deviation)/float64(r.clock.NetTickLength()) + float64(delayIntervals*r.config.SnapshotInterval+frames)
}
