package host_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/builder/internal/towntest"
	"github.com/archenet/archenet/examples/builder/rules"
	"github.com/archenet/archenet/nettest"
)

func TestAPlayerJoinsATownOf2000BuiltTilesAnd30Haulers(t *testing.T) {
	world := towntest.Start(t, nettest.Good, 1).Clients[0].World
	var counts [rules.Depot + 1]int
	for _, tile := range towntest.Map(world).Tiles {
		counts[tile]++
	}
	assert.Equal(t, [...]int{rules.Grass: 1024*1024 - 2000, rules.Road: 1789, rules.Quarry: 105, rules.Depot: 106}, counts)
	buildings := towntest.All[rules.Building](world)
	assert.Len(t, buildings, 211)
	for _, b := range buildings {
		assert.Equal(t, b.Kind, towntest.Map(world).At(b.At))
	}
	assert.Len(t, towntest.All[rules.Hauler](world), 30)
}

func TestOnlyAPlayerSetsTheSpeedAndOnlyWithinItsRange(t *testing.T) {
	m := towntest.Start(t, nettest.LAN, 1)
	ann, watcher := m.Clients[0], m.Admit(archenet.ClientConfig{Spectator: true})
	var heard []rules.Reason
	for _, c := range m.Clients {
		archenet.OnAnswer(c.Client, func(a archenet.Answer[rules.SetSpeed, rules.Reason]) { heard = append(heard, a.Reply) })
	}
	ask := func(c *towntest.Client, speed float64) {
		_, err := archenet.Submit(c, rules.SetSpeed{Speed: speed})
		require.NoError(t, err)
		m.Play(300 * time.Millisecond)
	}
	ask(ann, 2)
	ask(watcher, 0)
	for _, speed := range []float64{-1, archenet.MaxSpeed + 1, math.NaN(), math.Inf(1)} {
		ask(ann, speed)
	}
	assert.Equal(t, []rules.Reason{0, rules.OnlyWatching, rules.NoSuchSpeed, rules.NoSuchSpeed, rules.NoSuchSpeed, rules.NoSuchSpeed}, heard)
	assert.Equal(t, 2.0, watcher.Speed())
}
