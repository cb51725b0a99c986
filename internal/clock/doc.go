// Package clock keeps time for both sides.
//
//   - To turn a client's time into the tick to simulate and the tick to draw, see [Clock]. Its times are in ticks.
//   - To measure a link, see [RoundTrip] and [Loss].
//   - To live with a caller whose clock is set back, see [Monotonic].
package clock
