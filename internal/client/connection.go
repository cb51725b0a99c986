package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/simulation"
	"github.com/archenet/archenet/transport"
)

const (
	// troubleAfter is the silence after which a client tries a new connection beside its old one.
	troubleAfter = 3 * time.Second
	retryAfter   = time.Second
	// A client that was told to wait for another process tries more often.
	retryWhileWaiting = 250 * time.Millisecond
	// welcomeTimeout bounds the wait on a server that keeps the link alive and never answers a hello.
	welcomeTimeout = time.Minute
	// maxPacketsPerFrame ends an Update whose server sends faster than it can read. The rest wait for the next.
	maxPacketsPerFrame = 1 << 14
)

// handler takes what comes over a [Connection].
type handler interface {
	// takeWelcome is called for the first connection, and again for each one that resumes the stay. last is zero the first time.
	takeWelcome(welcome, last protocol.Welcome) error
	// newestAction is the number of the last that was submitted.
	newestAction() uint64
	// takePacket returns an error for a bad packet. It reports whether the frame has had enough.
	takePacket(lane transport.Lane, packet []byte) (enough bool, err error)
}

// Connection is a client's link to its session, over as many of the transport's connections as it takes.
type Connection struct {
	Dialer transport.Dialer
	// Hello is that of a new player.
	Hello    protocol.Hello
	NoResume bool
	Log      *simulation.Log

	// Welcome is the newest. Its Player is zero until the client is admitted.
	Welcome protocol.Welcome
	Meter   protocol.Meter
	// Err is why the stay has ended, or nil.
	Err error

	handler handler
	now     time.Time
	// current has been welcomed, and attempt has yet to be. Either may be nil.
	current, attempt transport.Conn
	attemptSince     time.Time
	nextAttempt      time.Time
	// helloErr is why attempt would not take its hello.
	helloErr error
	// lostErr is why the last connection ended, at lostAt, while a resume may still mend it.
	lostErr error
	lostAt  time.Time
	// lastTrouble is when the server was last silent.
	lastTrouble time.Time
	// isWaiting is true from the news of a hand-over until the next welcome.
	isWaiting bool
}

// IsAdmitted reports whether a welcome has ever come.
func (c *Connection) IsAdmitted() bool { return c.Welcome.Player != 0 }

// IsTroubled reports whether there is no connection, or it has been silent for a few seconds.
func (c *Connection) IsTroubled() bool {
	return c.current == nil || c.current.Stats().Silence > troubleAfter
}

// Dial starts an attempt to join, or to resume.
func (c *Connection) Dial() {
	c.attempt, c.attemptSince = c.Dialer.Dial(), time.Time{}
	hello := c.Hello
	if c.IsAdmitted() {
		hello.Match, hello.Resume, hello.Run, hello.Probe = c.Welcome.Match, c.Welcome.Resume, c.Welcome.Run, c.NoResume && !c.isWaiting
		hello.Actions = c.handler.newestAction()
	}
	if err := c.attempt.Send(transport.Stream, protocol.HelloCodec.Encode(hello)); errors.Is(err, transport.ErrLimit) {
		c.helloErr = fmt.Errorf("archenet: the hello, with its token and the game's description, cannot be sent: %w", err)
	}
}

// AwaitWelcome returns once the client is admitted or has ended. It is the only call that reads the real clock.
func (c *Connection) AwaitWelcome(ctx context.Context, address string) {
	poll := time.NewTicker(2 * time.Millisecond)
	defer poll.Stop()
	for c.Err == nil && c.current == nil {
		select {
		case c.now = <-poll.C:
			c.updateAttempt()
			c.redial()
		case <-ctx.Done():
			c.Leave(fmt.Errorf("joining %s, whose server must be running Update: %w", address, context.Cause(ctx)))
		}
	}
}

func (c *Connection) eachConn(visit func(transport.Conn)) {
	for _, conn := range [...]transport.Conn{c.current, c.attempt} {
		if conn != nil {
			visit(conn)
		}
	}
}

// Leave ends the stay for a reason of the client's own, unless it has ended. The server hears an ordinary goodbye.
func (c *Connection) Leave(reason error) { c.end(reason, protocol.Ended(protocol.ErrLeft, "")) }

// Suspend ends the client, and has the server keep its place.
func (c *Connection) Suspend() { c.end(protocol.ErrLeft, protocol.Ended(protocol.ErrSuspended, "")) }

// blameServer ends the stay, and tells the server what it did wrong.
func (c *Connection) blameServer(fault error) {
	end := protocol.FaultOf(fault)
	c.end(end, end)
}

func (c *Connection) end(reason error, goodbye *protocol.EndError) {
	if c.Err == nil {
		c.Err = reason
		c.eachConn(func(conn transport.Conn) { protocol.SayGoodbye(conn, goodbye) })
	}
}

// Linger waits up to a second for the goodbye to leave. An attempt has one too, since its welcome may be on the way.
func (c *Connection) Linger() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	c.eachConn(func(conn transport.Conn) { _ = transport.Linger(ctx, conn) })
}

// KeepAlive lets the transport work, and reads nothing.
func (c *Connection) KeepAlive(now time.Time) {
	c.eachConn(func(conn transport.Conn) { conn.Update(now) })
}

// update hands over what has come, and keeps a connection up.
func (c *Connection) update(now time.Time) {
	c.now = now
	// The old connection comes first: it may hold the last messages, and the true reason for an end.
	old := c.current
	if old != nil {
		c.readCurrent()
	}
	c.updateAttempt()
	if c.current != nil && c.current != old {
		c.readCurrent()
	}
	c.redial()
}

// redial starts an attempt if one is needed and due, or gives up.
func (c *Connection) redial() {
	if c.Err != nil || !c.IsAdmitted() && !c.isWaiting || !c.IsTroubled() {
		return
	}
	c.lastTrouble = c.now
	// The server began to wait when it timed us out, which was about when we did.
	window := time.Duration(c.Welcome.ResumeMillis)*time.Millisecond + troubleAfter
	cause := protocol.ErrResumeExpired
	if c.isWaiting {
		window += protocol.RestartGrace
	}
	if !c.IsAdmitted() {
		window, cause = window+protocol.DefaultResumeWindow, protocol.ErrShutdown
	}
	if c.current == nil && c.now.Sub(c.lostAt) > window {
		c.Leave(fmt.Errorf("%w: %w", cause, c.lostErr))
	} else if c.attempt == nil && !c.now.Before(c.nextAttempt) {
		c.Dial()
	}
}

// awaitHandOver lets go of a server that is about to exit.
func (c *Connection) awaitHandOver(news error) {
	if c.current != nil {
		protocol.SayGoodbye(c.current, protocol.Ended(protocol.ErrReplaced, ""))
	}
	if !c.isWaiting {
		c.Log.Info("the server is handing the match over")
		c.isWaiting, c.lostErr, c.lostAt = true, news, c.now
	}
	c.current, c.nextAttempt = nil, c.now.Add(retryWhileWaiting)
}

func (c *Connection) readCurrent() {
	c.current.Update(c.now)
	// Ask before reading. Otherwise the last messages and the goodbye could both arrive after the last Receive.
	err := protocol.ConnErr(c.current)
	if !c.readPackets() || c.Err != nil || err == nil {
		return
	}
	canResume := !c.NoResume && c.Welcome.ResumeMillis > 0
	switch {
	case errors.Is(err, protocol.ErrHandingOver):
		c.awaitHandOver(err)
	case errors.Is(err, protocol.ErrReplaced) || errors.Is(err, transport.ErrTimeout) && canResume:
		c.current, c.lostErr, c.lostAt = nil, err, c.now
	default:
		c.Leave(err)
	}
}

// readPackets reports false if it has left some for the next frame.
func (c *Connection) readPackets() bool {
	for range maxPacketsPerFrame {
		if c.Err != nil {
			return true
		}
		lane, packet, ok := c.current.Receive()
		if !ok {
			return true
		}
		c.Meter.Received(packet)
		enough, err := c.handler.takePacket(lane, packet)
		if err != nil {
			c.refusePacket(lane, err)
		}
		if enough {
			break
		}
	}
	return false
}

func (c *Connection) refusePacket(lane transport.Lane, reason error) {
	if lane == transport.Datagram {
		c.Log.WarnOnce("a packet from the server was dropped, and later ones are only counted", "error", protocol.PlainText(reason.Error()))
	}
	if fault := c.Meter.Bad(lane, reason, c.now); fault != nil {
		c.blameServer(fault)
	}
}

// updateAttempt waits for the answer to a hello.
func (c *Connection) updateAttempt() {
	if c.attempt == nil || c.Err != nil {
		return
	}
	c.attempt.Update(c.now)
	if c.attemptSince.IsZero() {
		c.attemptSince = c.now
	}
	err := cmp.Or(c.helloErr, protocol.ConnErr(c.attempt))
	for {
		lane, packet, ok := c.attempt.Receive()
		if !ok {
			break
		}
		if lane == transport.Stream {
			if err := c.takeWelcome(packet); err != nil {
				c.blameServer(fmt.Errorf("a bad welcome: %w", err))
			}
			return
		}
	}
	if err == nil && c.now.Sub(c.attemptSince) > welcomeTimeout {
		err = fmt.Errorf("%w: it connected, but did not answer our hello", transport.ErrNoAnswer)
	}
	if err != nil {
		c.failAttempt(err)
	}
}

// failAttempt ends the stay if no later attempt could do better.
func (c *Connection) failAttempt(err error) {
	is := func(causes ...error) bool {
		return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
	}
	switch {
	case is(protocol.ErrHandingOver), c.isWaiting && is(protocol.ErrShutdown, transport.ErrNoAnswer, transport.ErrTimeout):
		// The old process may yet answer as it closes.
		c.awaitHandOver(err)
		c.dropAttempt()
	case !c.IsAdmitted(), protocol.IsFault(err),
		is(protocol.ErrServerRestarted, protocol.ErrResumeExpired, protocol.ErrShutdown, protocol.ErrKicked, protocol.ErrRefused, protocol.ErrTakenOver):
		c.Leave(err)
	case is(transport.ErrFingerprint, transport.ErrVersion, protocol.ErrMismatch):
		c.Leave(otherServer{protocol.Ended(protocol.ErrServerRestarted, err.Error()), err})
	default:
		c.nextAttempt = c.now.Add(retryAfter)
		c.dropAttempt()
	}
}

func (c *Connection) dropAttempt() {
	protocol.SayGoodbye(c.attempt, protocol.Ended(protocol.ErrLeft, ""))
	c.attempt = nil
}

// otherServer is the end of a client whose server is back as one that it cannot play with. It also matches the reason for that.
type otherServer struct {
	*protocol.EndError
	reason error
}

func (e otherServer) Unwrap() []error { return []error{e.EndError, e.reason} }

func (c *Connection) takeWelcome(packet []byte) error {
	if kind, _, err := protocol.SplitPrefix(packet, 0); err != nil || kind != protocol.KindWelcome {
		return errors.New("the first message is of another kind")
	}
	welcome, err := protocol.WelcomeCodec.Decode(packet)
	if err != nil {
		return err
	}
	last := c.Welcome
	isOurs := !c.IsAdmitted() || welcome.Match == last.Match && (welcome.Player == last.Player || welcome.WentBack)
	if !isOurs || welcome.Player == 0 || welcome.Match.IsZero() {
		return errors.New("it is for another player or match")
	}
	if c.current != nil {
		protocol.SayGoodbye(c.current, protocol.Ended(protocol.ErrReplaced, ""))
	}
	welcome.Resume, welcome.ResumeToken = cmp.Or(welcome.Resume, last.Resume), cmp.Or(welcome.ResumeToken, last.ResumeToken)
	c.current, c.attempt, c.Welcome, c.lostErr = c.attempt, nil, welcome, nil
	c.isWaiting, c.nextAttempt = false, time.Time{}
	return c.handler.takeWelcome(welcome, last)
}
