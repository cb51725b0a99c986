package archenet

import (
	"errors"
	"fmt"
	"time"

	"github.com/archenet/archenet/transport"
)

const (
	// troubleAfter is the silence after which a client tries a new connection beside its old one.
	troubleAfter = 3 * time.Second
	retryAfter   = time.Second
	// welcomeTimeout bounds the wait on a server that keeps the link alive and never answers a hello.
	welcomeTimeout = time.Minute
)

// connection is a client's link to its seat, over as many of the transport's connections as it takes.
type connection struct {
	dialer transport.Dialer
	// conn has been welcomed, and attempt has yet to be. Either may be nil.
	conn, attempt transport.Conn
	welcome       welcome
	// lost is why conn ended, at lostAt, while a resume may still mend it.
	lost                error
	lostAt, nextAttempt time.Time
	attemptSince        time.Time
}

func (c *Client[I]) troubled() bool { return c.conn == nil || c.conn.Stats().Silence > troubleAfter }

func (c *Client[I]) dial() {
	c.attempt, c.attemptSince = c.dialer.Dial(), time.Time{}
	h := hello{Match: c.welcome.Match, Resume: c.welcome.Resume, Probe: c.config.NoResume}
	if c.welcome.Player == 0 {
		h = hello{Name: c.config.Name, Token: c.config.Token, Spectator: c.config.Spectator, Game: c.game.describe()}
	}
	helloControl.send(c.attempt, h)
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
	end := ended(ErrProtocol, cause.Error())
	c.end(end, end)
}

// receive takes what has come, and keeps a connection up.
func (c *Client[I]) receive() {
	c.tendAttempt()
	if c.conn != nil && c.err == nil {
		c.drain()
	}
	if c.err != nil || c.welcome.Player == 0 {
		return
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
	for c.err == nil {
		lane, packet, ok := c.conn.Receive()
		if !ok {
			break
		}
		c.traffic.countReceived(packet)
		if err := c.handle(lane, packet); err != nil {
			// A datagram can be skipped. The stream cannot go on without its message.
			if c.traffic.BadPackets++; lane == transport.Stream {
				c.breakOff(err)
			} else {
				c.warnOnce("a packet from the server was dropped, and later ones are only counted", "error", err)
			}
		}
	}
	switch err := endOf(c.conn.Err()); {
	case err == nil:
		c.mail.sendReceipt(c.conn, c.now)
	case errors.Is(err, errReplaced), errors.Is(err, transport.ErrTimeout) && !c.config.NoResume && c.welcome.ResumeMillis > 0:
		c.conn, c.lost, c.lostAt = nil, err, c.now
	default:
		c.end(err, ended(ErrLeft, ""))
	}
}

// tendAttempt waits for the answer to a hello.
func (c *Client[I]) tendAttempt() {
	if c.attempt == nil {
		return
	}
	if c.attempt.Update(c.now); c.attemptSince.IsZero() {
		c.attemptSince = c.now
	}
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
	err := endOf(c.attempt.Err())
	if err == nil && c.now.Sub(c.attemptSince) > welcomeTimeout {
		err = fmt.Errorf("%w: it connected, but did not answer our hello", transport.ErrNoAnswer)
	}
	switch {
	case err == nil:
	case c.welcome.Player == 0, errors.Is(err, ErrServerRestarted), errors.Is(err, ErrResumeExpired):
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
	c.mail.resend(c.conn)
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
		l, isNew, err := c.mail.open(lane, packet)
		if l.came = c.now; isNew {
			return c.mail.hold(l)
		}
		return err
	case k == snapshotKind && c.loaded:
		return c.handleSnapshot(lane, packet)
	case lane == transport.Stream && k == receiptKind:
		return c.mail.confirm(packet)
	case lane == transport.Stream && k == levelKind:
		next, err := levelControl.decode(packet)
		if err != nil {
			return err
		}
		return c.takeLevel(next)
	}
	return fmt.Errorf("an unexpected packet of kind %d", k)
}
