package rules_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/builder/host"
	"github.com/archenet/archenet/examples/builder/internal/towntest"
	"github.com/archenet/archenet/examples/builder/rules"
	"github.com/archenet/archenet/nettest"
)

func TestEveryHaulerDrivesOnRoadsOnEveryTickAndEachDeliveryFeedsTheStock(t *testing.T) {
	m := towntest.Start(t, nettest.LAN, 0)
	last, earned, deliveries := towntest.All[rules.Hauler](m.World), towntest.Stock(m.World).Earned, 0
	m.Play(20*time.Second, func() {
		town, haulers := towntest.Map(m.World), towntest.All[rules.Hauler](m.World)
		for i, h := range haulers {
			at := rules.Spot{X: int16(h.X), Y: int16(h.Y)}
			require.True(t, h.X != last[i].X || h.Y != last[i].Y)
			require.Equal(t, rules.Road, town.At(at))
			switch {
			case h.Loaded && !last[i].Loaded:
				require.True(t, town.IsBeside(at, rules.Quarry))
			case !h.Loaded && last[i].Loaded:
				require.True(t, town.IsBeside(at, rules.Depot))
				deliveries++
			}
		}
		last = haulers
	})
	assert.Greater(t, deliveries, host.Haulers)
	assert.EqualValues(t, deliveries*rules.Load, towntest.Stock(m.World).Earned-earned)
}

func TestAHaulerTurnsBackAtAGapAndDeliversOnceItIsMended(t *testing.T) {
	m := towntest.Start(t, nettest.LAN, 0)
	host.Park(m.World)
	row, earned := towntest.Map(m.World).Tiles, towntest.Stock(m.World).Earned
	for x := range 10 {
		row[x] = rules.Road
	}
	row[10] = rules.Depot
	e := m.World.NewEntity()
	archenet.Set(m.World, e, rules.Hauler{Loaded: true})
	archenet.Set(m.World, e, rules.Route{})
	m.Play(500 * time.Millisecond)

	row[5] = rules.Grass
	var driven []float32
	m.Play(4*time.Second, func() { driven = append(driven, archenet.Get[rules.Hauler](m.World, e).X) })
	assert.Subset(t, driven, []float32{0, 4})
	assert.NotContains(t, driven, float32(5))

	row[5] = rules.Road
	m.Play(5 * time.Second)
	assert.Equal(t, earned+rules.Load, towntest.Stock(m.World).Earned)
}
