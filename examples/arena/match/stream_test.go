package match_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/archenet/archenet/examples/arena/rules"
)

func TestSnapshotsOnTheStreamConvergeOnEveryLinkAndAreOlderUnderLoss(t *testing.T) {
	for _, on := range rows {
		inParallel(t, on.name, func(t *testing.T) {
			config := eightBots(on, rules.Settings{})
			config.Bots, config.Duration = 4, 8*time.Second
			datagrams := converge(t, config)
			config.Server.SnapshotsOnStream = true
			stream := converge(t, config)
			assert.Equal(t, stream.PulsesSent, stream.PulsesApplied)
			assert.GreaterOrEqual(t, datagrams.AgeMedianMillis, float64(on.link.Latency.Milliseconds()))
			if on.link.Loss == 0 {
				assert.Equal(t, datagrams.AgeP99Millis, stream.AgeP99Millis)
			} else {
				assert.Greater(t, stream.AgeP99Millis, 1.3*datagrams.AgeP99Millis)
			}
		})
	}
}
