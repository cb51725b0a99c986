package archenet

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/archenet/archenet/internal/ratelimit"
	"github.com/archenet/archenet/transport"
)

const (
	// troubleAfter is the silence after which a client tries a new connection beside its old one.
	troubleAfter = 3 * time.Second
	retryAfter   = time.Second
	// welcomeTimeout bounds the wait on a server that keeps the link alive and never answers a hello.
	welcomeTimeout = time.Minute
	// maxPacketsPerFrame ends an Update whose server sends faster than it can read. The rest wait for the next.
	maxPacketsPerFrame = 1 << 14
)

// connection is a client's link to its seat, over as many of the transport's connections as it takes.
type connection struct {
	dialer transport.Dialer
	// conn has been welcomed, and attempt has yet to be. Either may be nil.
	conn, attempt transport.Conn
	welcome       welcome
	// unsent is why attempt would not take its hello.
	unsent error
	// lost is why conn ended, at lostAt, while a resume may still mend it.
	lost                error
	lostAt, nextAttempt time.Time
	attemptSince        time.Time
	// lastTrouble is when the server was last silent, so that no entity could have come.
	lastTrouble  time.Time
	badDatagrams ratelimit.Bucket
}

func (c *Client[I]) troubled() bool { return c.conn == nil || c.conn.Stats().Silence > troubleAfter }

func (c *Client[I]) dial() {
	c.attempt, c.attemptSince = c.dialer.Dial(), time.Time{}
	h := hello{Match: c.welcome.Match, Resume: c.welcome.Resume, Probe: c.config.NoResume}
	if c.welcome.Player == 0 {
		h = hello{Name: c.config.Name, Token: c.config.Token, Spectator: c.config.Spectator, Game: c.game.sentFacts()}
	}
	if err := c.attempt.Send(transport.Stream, helloControl.encode(h)); errors.Is(err, transport.ErrLimit) {
		c.unsent = fmt.Errorf("archenet: the hello, with its token and the game's description, cannot be sent: %w", err)
	}
}

// end closes the connections for good, unless that has been done.
func (c *Client[I]) end(err error, goodbye *EndError) {
	if c.err != nil {
		return
	}
	c.err = err
	for _, conn := range [...]transport.Conn{c.conn, c.attempt} {
		if conn != nil {
			conn.Close(goodbye.goodbye())
		}
	}
}

func (c *Client[I]) breakOff(cause error) {
	end := faultOf(cause)
	c.end(end, end)
}

// receive takes what has come, and keeps a connection up.
func (c *Client[I]) receive() {
	// The old connection comes first: it may hold the last messages, and the true reason for an end.
	old := c.conn
	if old != nil {
		c.drain()
	}
	if c.tendAttempt(); c.conn != nil && c.conn != old {
		c.drain()
	}
	if c.err != nil || c.welcome.Player == 0 {
		return
	}
	if c.troubled() {
		c.lastTrouble = c.now
	}
	// The server began to wait when it timed us out, which was about when we did.
	window := time.Duration(c.welcome.ResumeMillis) * time.Millisecond
	if c.conn == nil && c.now.Sub(c.lostAt) > window+troubleAfter {
		c.end(fmt.Errorf("%w: %w", ErrResumeExpired, c.lost), ended(ErrLeft, ""))
	} else if c.attempt == nil && c.troubled() && !c.now.Before(c.nextAttempt) {
		c.dial()
	}
}

func (c *Client[I]) drain() {
	c.conn.Update(c.now)
	// Ask first: the last messages and the goodbye may both arrive after the last Receive.
	err, epoch := endOf(c.conn.Err()), c.epoch
	for packets := 0; c.err == nil; packets++ {
		// Starting a level is costly, so there is one in a frame at most.
		if packets == maxPacketsPerFrame || c.epoch != epoch {
			err = nil
			break
		}
		lane, packet, ok := c.conn.Receive()
		if !ok {
			break
		}
		c.take(lane, packet)
	}
	switch {
	case c.err != nil:
	case err == nil:
		c.mail.sendReceipt(c.conn, c.now)
		if err := c.mail.write(c.conn); err != nil {
			c.breakOff(err)
		}
	case errors.Is(err, errReplaced), errors.Is(err, transport.ErrTimeout) && !c.config.NoResume && c.welcome.ResumeMillis > 0:
		c.conn, c.lost, c.lostAt = nil, err, c.now
	default:
		c.end(err, ended(ErrLeft, ""))
	}
}

func (c *Client[I]) take(lane transport.Lane, packet []byte) {
	c.traffic.countReceived(packet)
	err := c.handle(lane, packet)
	if err == nil {
		return
	}
	// A datagram can be skipped. The stream cannot go on without its message.
	if c.traffic.BadPackets++; lane == transport.Datagram {
		c.warnOnce("a packet from the server was dropped, and later ones are only counted", "error", PlainText(err.Error()))
		err = tolerate(&c.badDatagrams, c.now, err)
	}
	if err != nil {
		c.breakOff(err)
	}
}

// tendAttempt waits for the answer to a hello.
func (c *Client[I]) tendAttempt() {
	if c.attempt == nil || c.err != nil {
		return
	}
	if c.attempt.Update(c.now); c.attemptSince.IsZero() {
		c.attemptSince = c.now
	}
	err := cmp.Or(c.unsent, endOf(c.attempt.Err()))
	for {
		lane, packet, ok := c.attempt.Receive()
		if !ok {
			break
		}
		if lane == transport.Stream {
			if err := c.takeWelcome(packet); err != nil {
				c.breakOff(fmt.Errorf("a bad welcome: %w", err))
			}
			return
		}
	}
	if err == nil && c.now.Sub(c.attemptSince) > welcomeTimeout {
		err = fmt.Errorf("%w: it connected, but did not answer our hello", transport.ErrNoAnswer)
	}
	switch {
	case err == nil:
	case c.welcome.Player == 0, errors.Is(err, ErrServerRestarted), errors.Is(err, ErrResumeExpired),
		errors.Is(err, ErrShutdown), errors.Is(err, ErrKicked), isFault(err):
		c.end(err, ended(ErrLeft, ""))
	case errors.Is(err, transport.ErrFingerprint), errors.Is(err, transport.ErrVersion), errors.Is(err, ErrMismatch):
		c.end(ended(ErrServerRestarted, err.Error()), ended(ErrLeft, ""))
	default:
		c.attempt.Close(ended(ErrLeft, "").goodbye())
		c.attempt, c.nextAttempt = nil, c.now.Add(retryAfter)
	}
}

func (c *Client[I]) takeWelcome(packet []byte) error {
	if k, _, err := splitPrefix(packet, 0); err != nil || k != welcomeKind {
		return errors.New("the first message is of another kind")
	}
	w, err := welcomeControl.decode(packet)
	isFirst := c.welcome.Player == 0
	switch {
	case err != nil:
		return err
	case w.Player == 0 || w.Match == secret{} || !isFirst && (w.Player != c.welcome.Player || w.Match != c.welcome.Match):
		return errors.New("it is for another player or match")
	}
	if c.conn != nil {
		c.conn.Close(ended(errReplaced, "").goodbye())
	}
	c.conn, c.attempt, c.welcome, c.lost = c.attempt, nil, w, nil
	c.mail.rewind()
	c.mail.outgoingRate = int(min(w.MessageRate, math.MaxInt32))
	if err := c.mail.confirm(w.Receipt); err != nil {
		return err
	}
	if isFirst || w.Level.Epoch != c.epoch {
		return c.takeLevel(w.Level)
	}
	c.receiver.Reconnect()
	if c.loaded {
		readyControl.send(c.conn, ready{c.epoch})
	}
	return c.anchorAt(w.Level.Tick)
}

func (c *Client[I]) takeLevel(next level) error {
	// What still waits is about the old level, and nothing more of that will come.
	c.mail.release(func(*letter) bool { return true }, c.deliver)
	c.level, c.epoch = next, next.Epoch
	c.startLevel()
	return c.anchorAt(next.Tick)
}

func (c *Client[I]) handle(lane transport.Lane, packet []byte) error {
	k, current, err := splitPrefix(packet, c.epoch)
	switch {
	case err != nil:
		return err
	case !current && (lane == transport.Datagram || k == snapshotKind):
		c.traffic.OldLevelPackets++
		return nil
	case k == messageKind:
		l, isNew, err := c.mail.open(lane, packet, current)
		if l.came = c.now; isNew {
			return c.mail.hold(l)
		}
		return err
	case k == snapshotKind && c.loaded:
		return c.handleSnapshot(lane, packet)
	case lane == transport.Stream && k == receiptKind:
		_, err := c.mail.takeReceipt(packet)
		return err
	case lane == transport.Stream && k == levelKind:
		next, err := levelControl.decode(packet)
		if err != nil {
			return err
		}
		if next.Epoch != c.epoch+1 {
			return fmt.Errorf("level %d does not follow level %d", next.Epoch, c.epoch)
		}
		return c.takeLevel(next)
	}
	return fmt.Errorf("an unexpected packet of kind %d", k)
}
