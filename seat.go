package archenet

import (
	"errors"
	"fmt"
	"slices"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/clock"
	"github.com/archenet/archenet/internal/ratelimit"
	"github.com/archenet/archenet/internal/serial"
	"github.com/archenet/archenet/replication"
	"github.com/archenet/archenet/transport"
)

// seat is a player's place in the match. It outlives their connections.
type seat[I any] struct {
	Player
	secret secret
	// conn is nil while the player is away, and peer while they are loading.
	conn      transport.Conn
	peer      *replication.Peer
	awaySince time.Time
	// end is why the player is leaving, if they are.
	end error

	inputs *inputlog.Buffer[I]
	mail   mailbox
	budget int
	focus  arche.Entity

	badDatagrams ratelimit.Bucket

	// newest is the highest packet number that has come, and seen has a bit for it and each of the 63 before.
	newest int64
	seen   uint64
	loss   clock.Loss
	// echo is the packet that came last, at the time arrived, if one has since the last snapshot.
	hasEcho bool
	echo    int64
	arrived float64

	sent           replication.PeerStats
	traffic        Traffic
	warnedOfBudget bool
}

// SendDatagram and SendStream make a seat the outlet of its snapshots. A failure shows in the connection's Err.
func (s *seat[I]) SendDatagram(packet []byte) { s.send(transport.Datagram, packet) }
func (s *seat[I]) SendStream(packet []byte)   { s.send(transport.Stream, packet) }

func (s *seat[I]) send(lane transport.Lane, packet []byte) {
	s.traffic.countSent(packet)
	if err := s.conn.Send(lane, packet); err != nil && s.conn.Err() == nil && s.end == nil {
		end := ended(transport.ErrLimit, "a snapshot cannot be sent: "+err.Error())
		s.end = end
		s.conn.Close(end.goodbye())
	}
}

func (s *seat[I]) feedback(tick int64) feedback {
	f := feedback{hasEcho: s.hasEcho, echo: uint64(s.echo), hold: float64(tick) - s.arrived, settled: s.inputs.Settled(), loss: s.loss.Share()}
	s.hasEcho = false
	return f
}

// number notes a packet's number, and reports whether it is new, and whether it is the newest.
func (s *seat[I]) number(sequence int64) (isNew, isNewest bool) {
	ahead := sequence - s.newest
	if ahead > 0 {
		s.newest, s.seen = sequence, s.seen<<ahead|1
		s.loss.Add(ahead, 1)
		return true, true
	}
	if bit := uint64(1) << -ahead; bit != 0 && s.seen&bit == 0 {
		s.seen |= bit
		s.loss.Add(0, 1)
		return true, false
	}
	return false, false
}

// Players returns everyone in the match, in the order that they joined. It includes those who are away.
func (s *Server[I]) Players() []Player {
	players := make([]Player, 0, len(s.seats))
	for _, seat := range s.seats {
		if seat.end == nil {
			players = append(players, seat.Player)
		}
	}
	return players
}

// Kick drops a player for good, and tells them the reason after the messages that they have been sent.
// They are gone by the end of the next Update.
func (s *Server[I]) Kick(p Player, reason string) {
	if seat := s.byID[p.ID]; seat != nil {
		s.dismiss(seat, ended(ErrKicked, reason))
	}
}

func (s *Server[I]) dismiss(seat *seat[I], end *EndError) {
	if seat.end != nil {
		return
	}
	if seat.end = end; seat.conn != nil {
		s.flushMail(seat)
		seat.conn.Close(end.goodbye())
	}
}

func (s *Server[I]) receive() {
	for _, seat := range s.seats {
		if seat.conn != nil {
			s.receiveFrom(seat)
		} else if seat.end == nil && s.now.Sub(seat.awaySince) > s.config.ResumeWindow {
			seat.end = fmt.Errorf("%w: %w", ErrResumeExpired, transport.ErrTimeout)
		}
	}
	s.removeLeavers()
}

func (s *Server[I]) receiveFrom(seat *seat[I]) {
	seat.conn.Update(s.now)
	// Ask first: the last messages and the goodbye may both arrive after the last Receive.
	err := endOf(seat.conn.Err())
	for seat.end == nil {
		lane, packet, ok := seat.conn.Receive()
		if !ok {
			break
		}
		if fault := s.take(seat, lane, packet); fault != nil {
			s.dismiss(seat, faultOf(fault))
		}
	}
	switch {
	case seat.end != nil:
	case err == nil:
		seat.mail.sendReceipt(seat.conn, s.now)
	case errors.Is(err, transport.ErrTimeout) && s.config.ResumeWindow > 0:
		seat.conn, seat.awaySince = nil, s.now
		s.log.Info("a player is away", "player", seat.Name, "id", seat.ID)
		tell(s.hooks.away, seat.Player)
	default:
		seat.end = err
		// Whatever code a client's goodbye claims, all that it can say is that it is going, or that we are at fault.
		if end := (*EndError)(nil); errors.As(err, &end) && !isFault(end) {
			end.Cause = ErrLeft
		}
	}
}

// take handles a packet, and returns an error if its sender must go.
func (s *Server[I]) take(seat *seat[I], lane transport.Lane, packet []byte) error {
	seat.traffic.countReceived(packet)
	err := s.handle(seat, lane, packet)
	if err == nil {
		return nil
	}
	// A datagram can be skipped. The stream cannot go on without its message.
	if !errors.Is(err, transport.ErrLimit) {
		seat.traffic.BadPackets++
	}
	if lane == transport.Datagram {
		return tolerate(&seat.badDatagrams, s.now, err)
	}
	return err
}

func (s *Server[I]) handle(seat *seat[I], lane transport.Lane, packet []byte) error {
	k, current, err := splitPrefix(packet, s.level.Epoch)
	switch {
	case err != nil:
		return err
	case lane == transport.Stream && k == receiptKind:
		// The server's own messages bound the receipts that are news, so those cost the player nothing.
		if isNews, err := seat.mail.takeReceipt(packet); isNews || err != nil {
			return err
		}
		return s.chargeStream(seat)
	case lane == transport.Stream:
		// The transport counts packets, and one of the stream's can hold hundreds of messages.
		if err := s.chargeStream(seat); err != nil {
			return err
		}
	}
	switch {
	case lane == transport.Datagram && !current:
		seat.traffic.OldLevelPackets++
		return nil
	case k == messageKind:
		l, isNew, err := seat.mail.open(lane, packet, current)
		if isNew {
			for _, receive := range s.hooks.messages[l.kind] {
				receive(seat.Player, l.words)
			}
		}
		return err
	case lane == transport.Datagram && k == inputKind && seat.peer != nil:
		return s.handleInput(seat, packet)
	case lane == transport.Stream && k == readyKind:
		return s.handleReady(seat, packet)
	}
	return fmt.Errorf("an unexpected packet of kind %d", k)
}

func (s *Server[I]) chargeStream(seat *seat[I]) error {
	if !seat.mail.chargeIncoming(s.now) {
		return ended(transport.ErrLimit, fmt.Sprintf("sending faster than MaxMessageRate, %d", s.config.MaxMessageRate))
	}
	return nil
}

func (s *Server[I]) handleReady(seat *seat[I], packet []byte) error {
	loaded, err := readyControl.decode(packet)
	if err == nil && loaded.Epoch == s.level.Epoch && seat.peer == nil {
		seat.peer = s.sender.Join(seat.ID, seat, prefix(snapshotKind, s.level.Epoch), seat.budget, s.now)
		seat.peer.Stats, seat.peer.Focus, seat.peer.Away = seat.sent, seat.focus, true
		tell(s.hooks.ready, seat.Player)
	}
	return err
}

// handleInput parses all of a packet before it takes any of it.
func (s *Server[I]) handleInput(seat *seat[I], packet []byte) error {
	r := &s.reader
	r.Reset(packet[1:])
	// After a silence the number can be far ahead, but it is never far behind.
	sequence := serial.Nearest(r.Bits(inputSequenceBits), inputSequenceBits, seat.newest+1<<(inputSequenceBits-2))
	if seat.peer.ParseAck(r) != nil || seat.inputs.Parse(r) != nil || atEnd(r) != nil {
		return r.Err()
	}
	isNew, isNewest := seat.number(sequence)
	if !isNew {
		return nil
	}
	seat.hasEcho, seat.echo, seat.arrived = true, sequence, min(s.clock, float64(s.tick.Number+1))
	seat.peer.AcceptAck(s.now)
	if isNewest {
		seat.inputs.Accept(inputlog.Arrival{Time: seat.arrived, OldestSeen: seat.arrived - s.explainedLag(seat)})
	}
	return nil
}

// explainedLag is the most ticks that can lie between what an honest player sees and their press's arrival.
func (s *Server[I]) explainedLag(seat *seat[I]) float64 {
	// The longest interpolation delay, before jitter, and a slow frame at each end.
	const delayIntervals, frames = 4, 4
	mean, deviation := seat.peer.RoundTrip()
	return float64(mean+4*deviation)/float64(s.tick.Length) + float64(delayIntervals*s.game.snapshotInterval()+frames)
}

func (s *Server[I]) stopSnapshots(seat *seat[I]) {
	if seat.peer != nil {
		seat.sent, seat.peer, seat.hasEcho = seat.peer.Stats, nil, false
		s.sender.Leave(seat.ID)
	}
}

func (s *Server[I]) removeLeavers() {
	for {
		at := slices.IndexFunc(s.seats, func(seat *seat[I]) bool { return seat.end != nil })
		if at < 0 {
			return
		}
		seat := s.seats[at]
		s.log.Info("a player left", "player", seat.Name, "id", seat.ID, "reason", seat.end.Error())
		s.seats = slices.Delete(s.seats, at, at+1)
		s.door.remember(seat.secret, seat.end)
		s.removeLeaver(seat)
	}
}

func (s *Server[I]) removeLeaver(seat *seat[I]) {
	// This holds even if a hook panics.
	defer func() {
		s.stopSnapshots(seat)
		delete(s.byID, seat.ID)
		s.counts.leavers.add(seat.stats())
		s.counts.ends[endLabel(seat.end)]++
	}()
	if s.wasReset() {
		return
	}
	for _, leave := range s.hooks.leave {
		leave(seat.Player, seat.end)
	}
	s.releaseEntities(seat.ID)
}
