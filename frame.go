package archenet

import (
	"errors"
	"math"
	"time"

	"github.com/archenet/archenet/internal/clock"
	"github.com/archenet/archenet/replication"
	"github.com/archenet/archenet/transport"
)

// timing is a client's sense of time.
type timing struct {
	clock *clock.Clock
	// raw is now in ticks since origin, by the client's own clock.
	now, origin, drawn time.Time
	raw                float64
	// anchor is a tick that the server was at, at the time anchored. The wire's short ticks are rebuilt from it.
	anchor   int64
	anchored time.Time
	// asked is when the client first said that it was ready for snapshots, if hasAsked.
	asked    float64
	hasAsked bool
	// arrival is the newest snapshot to come in this frame, or zero.
	arrival int64
	// snapshotTick is that of the last reconcile, and viewTick where watched entities were last drawn.
	snapshotTick int64
	viewTick     float64
	downLoss     clock.Loss
	counted      replication.ReceiverStats
}

func (c *Client[I]) setTime(now time.Time) {
	if c.origin.IsZero() {
		// Dial may have used another clock.
		c.origin, c.now, c.drawn, c.anchored = now, now, now, now
	}
	if now.After(c.now) {
		c.now = now
	}
	c.raw = c.rawAt(c.now)
}

func (c *Client[I]) rawAt(now time.Time) float64 { return c.inTicks(now.Sub(c.origin)) }

func (c *Client[I]) inTicks(d time.Duration) float64 { return float64(d) / float64(c.tick.Length) }

func (c *Client[I]) inTime(ticks float64) time.Duration {
	return time.Duration(ticks * float64(c.tick.Length))
}

func (c *Client[I]) anchorAt(tick int64) error {
	// Beyond this, a float64 no longer holds a tick's fraction.
	if tick < 0 || tick > maxTick {
		return errors.New("the server's tick is out of range")
	}
	c.anchor, c.anchored = tick, c.now
	return nil
}

func (c *Client[I]) handleSnapshot(lane transport.Lane, packet []byte) error {
	// A slow frame reconciles only its newest snapshot, but the echo may be in any of them.
	defer c.takeEcho()
	if lane == transport.Stream {
		return c.receiver.Stream(packet)
	}
	// The server's ticks may have stood still meanwhile, so only part of a long silence counts.
	expected := c.anchor + int64(min(c.inTicks(c.now.Sub(c.anchored)), 1<<14))
	tick, isFirst, err := c.receiver.Datagram(packet, expected, c.now)
	if errors.Is(err, replication.ErrTooLarge) {
		c.breakOff(err)
	}
	if isFirst {
		c.arrival = max(c.arrival, tick)
		c.anchor, c.anchored = tick, c.now
	}
	return err
}

// reconcile applies what has come, and checks the prediction against the newest snapshot.
func (c *Client[I]) reconcile() {
	if !c.hasAsked {
		c.asked, c.hasAsked = c.raw, true
	}
	c.measureDownlink()
	changed, snapshot := c.mirror.Apply()
	if snapshot == nil {
		if changed {
			c.ownInputs.Restored()
			c.schedule.Rebuild()
		}
		return
	}
	c.reader.Reset(snapshot.Note)
	if f, err := readFeedback(&c.reader); err == nil {
		c.sampler.Settle(f.settled)
		c.clock.UpLoss = f.loss
		c.measureRoundTrip(snapshot.Tick)
	} else {
		c.traffic.BadPackets++
	}
	if !c.clock.Ready() {
		c.guessLead(snapshot.Tick)
	}
	c.beforeReconcile(snapshot)
	c.snapshotTick = snapshot.Tick
	c.predictor.Reconcile(snapshot)
	for _, reconciled := range c.hooks.reconcile {
		reconciled(snapshot.Tick)
	}
	if c.predictor.Stats.DirectRemovals > 0 {
		c.warnOnce("a predicted entity was removed with RemoveEntity, and has to be made again: use Commands.Remove")
	}
	c.warnOfClamps()
}

// guessLead lets the player move on the frame that their entity appears, a round trip before the link is measured.
func (c *Client[I]) guessLead(tick int64) {
	// Nothing has been predicted yet, so no history is lost.
	c.predictor.Restart()
	// A slow answer has more likely waited for a lost packet or a large world than for the link.
	if c.raw-c.asked <= float64(c.game.tickRate)/2 {
		c.clock.Guess(c.asked, float64(tick))
	}
}

func (c *Client[I]) measureDownlink() {
	if c.arrival != 0 {
		c.clock.Snapshot(c.raw, c.arrival)
		c.arrival = 0
	}
	stats := c.receiver.Stats
	c.downLoss.Add(stats.ChunksExpected-c.counted.ChunksExpected, stats.ChunksReceived-c.counted.ChunksReceived)
	c.counted, c.clock.DownLoss = stats, c.downLoss.Share()
}

// simulate runs the ticks that are due, and returns how many there were.
func (c *Client[I]) simulate() int64 {
	if !c.predictor.Started() || !c.clock.Ready() {
		return 0
	}
	due := int64(math.Floor(c.clock.Present(c.raw))) - c.tick.Number
	if due < -int64(c.config.MaxTicksPerFrame) && due < -int64(c.game.tickRate/4) {
		// The server has stood still, and we have run on without it.
		c.predictor.Restart()
	}
	// Far behind, the next snapshot is a shorter way to the present.
	if due <= 0 || due > int64(c.inputDepth) {
		return 0
	}
	due = min(due, int64(c.config.MaxTicksPerFrame))
	reachable := c.clock.Arrival(c.raw)
	for left := due; left > 0; left-- {
		// After a slow frame, news goes to the first tick that it can still reach, or it would be mispredicted.
		if tick := c.tick.Number + 1 + int64(c.config.InputDelay); float64(tick) < reachable && left > 1 {
			c.sampler.Repeat(tick)
		} else {
			c.sampler.Sample(tick)
		}
		c.predictor.Step()
	}
	return due
}

// RefreshViews moves every [View] on to now. Update does it too; call it again from a draw loop that runs faster.
func (c *Client[I]) RefreshViews(now time.Time) {
	if c.err != nil || !c.clock.Ready() || c.wasReset() {
		return
	}
	elapsed := max(0, now.Sub(c.drawn))
	c.drawn = c.drawn.Add(elapsed)
	raw := c.rawAt(c.drawn)
	// A small step back would only be the clock's slew meeting a frame drawn ahead of Update.
	if at := c.clock.View(raw); at > c.viewTick || at < c.viewTick-2 {
		c.viewTick = at
	}
	c.mirror.Interpolate(c.viewTick, c.inTicks(c.config.MaxExtrapolation))
	// Between Updates the next tick may fall due, so views run up to one tick past the newest.
	c.predictor.Draw(max(0, min(2, c.clock.Present(raw)-float64(c.tick.Number))), elapsed)
}
