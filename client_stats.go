package archenet

import "time"

// ClientStats is a client's counts since it was made, and its link as it is now.
type ClientStats struct {
	PredictionStats
	ReceiveStats
	Traffic
	// Presses is how many the player has made.
	Presses int64
	// Recovered counts the networked entities that the game removed directly, and that were made again.
	Recovered int64
	// Clamped counts the values that did not fit their range, by field.
	Clamped map[string]int64

	// RoundTrip is smoothed. While the server does not answer, it is how long it has not.
	RoundTrip time.Duration
	// UpLoss and DownLoss are the recent shares of packets lost.
	UpLoss, DownLoss float64
	// InterpolationDelay is how far watched entities are drawn behind a snapshot that is arriving.
	InterpolationDelay time.Duration
	// Lead is how many ticks the prediction is ahead of the last snapshot: the length of a rollback.
	Lead int64
	// InputDelay is how many ticks input is held back now. See [ClientConfig.MaxInputDelay].
	InputDelay int
}

// Stats returns the counts so far.
func (c *Client[I]) Stats() ClientStats {
	level, clock := c.level, c.timing.Clock
	return ClientStats{
		PredictionStats: level.Predictor.Stats, ReceiveStats: level.Receiver.Stats, Traffic: Traffic(c.connection.Meter.Traffic),
		InputDelay: int(c.uplink.Ticks.InputDelay), Presses: int64(c.sampler.Presses()), Recovered: level.Mirror.Recovered, Clamped: cloneCounts(c.sim.World.Clamped),
		RoundTrip: c.uplink.RoundTrip(), UpLoss: clock.UpLoss, DownLoss: clock.DownLoss,
		InterpolationDelay: c.timing.InTime(clock.Delay()), Lead: c.sim.Tick.Number - c.sim.World.Timeline.TickAt(c.timing.SnapshotTick),
	}
}
