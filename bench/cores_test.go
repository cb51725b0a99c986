package main

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkSecondCore bounds what encoding on two cores could gain. One server with all the clients takes turns with
// two that have half each, and half the lags, and so share nothing.
func BenchmarkSecondCore(b *testing.B) {
	eachScenario(b, func(b *testing.B, whole scenario) {
		half := whole
		half.clients /= 2
		if half.radius == 0 {
			half.leastLag, half.lags = 6, 5
		}
		var ticks [3]func(tick int)
		var servers [3]*scenarioServer
		for i, s := range []scenario{whole, half, half} {
			logs, err := s.runChecked(&outcome{})
			require.NoError(b, err)
			servers[i], err = s.newServer()
			require.NoError(b, err)
			ticks[i] = func(tick int) {
				if err := servers[i].takeAcks(tick, logs); err != nil {
					b.Error(err)
				}
				servers[i].record(tick)
				servers[i].sender.Send(s.timeOf(tick))
			}
		}
		var alone, together timings
		for tick := 1; tick <= warmUp+whole.ticks; tick++ {
			for _, s := range servers {
				s.move()
			}
			start := time.Now()
			ticks[0](tick)
			alone.since(start)

			start = time.Now()
			var other sync.WaitGroup
			other.Go(func() { ticks[1](tick) })
			ticks[2](tick)
			other.Wait()
			together.since(start)
		}
		b.ReportMetric(alone[warmUp:].medianMicroseconds(), "one-core-µs")
		b.ReportMetric(together[warmUp:].medianMicroseconds(), "two-cores-µs")
	})
}
