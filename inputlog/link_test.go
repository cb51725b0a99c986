package inputlog

import (
	"testing"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/wire"
)

const testRate = 60

type pad struct {
	X      float32 `net:"min=-1,max=1,step=0.125"`
	Lean   float32
	Target arche.Entity
	Jump   bool    `net:"pulse"`
	Fire   bool    `net:"pulse"`
	Aim    float32 `net:"min=-100,max=100,step=1,with=Fire"`
	Local  int     `net:"-"`
}

// link is a sampler and a buffer, with the test as the network. Both start after tick 0.
type link struct {
	t       require.TestingT
	sampler *Sampler[pad]
	buffer  *Buffer[pad]
	// sampled and served are each side's newest tick.
	sampled, served int64
}

func newLink(t require.TestingT, onChange bool) *link {
	format, err := NewFormat[pad](testRate, onChange, nil)
	require.NoError(t, err)
	w := arche.NewWorld()
	world, err := state.Bind(&w, ecs.NewRegistry(), testRate)
	require.NoError(t, err)
	return &link{t: t, sampler: NewSampler(format, world, 2*testRate), buffer: NewBuffer(format, world, 0)}
}

func bothWays(t *testing.T, test func(t *testing.T, l *link)) {
	t.Run("every tick", func(t *testing.T) { test(t, newLink(t, false)) })
	t.Run("on change", func(t *testing.T) { test(t, newLink(t, true)) })
}

// predict runs a client's tick for each input, and returns what its systems saw.
func (l *link) predict(inputs ...pad) (seen []pad) {
	for _, input := range inputs {
		l.sampled++
		l.sampler.Set(input, float64(l.sampled))
		l.sampler.Sample(l.sampled)
		l.sampler.Next(l.sampled)
		logged, _ := l.sampler.Log().At(l.sampled)
		seen = append(seen, logged)
	}
	return seen
}

func (l *link) write() ([]byte, Coverage) {
	var w wire.Writer
	coverage := l.sampler.Write(&w, 8*1000)
	return w.Bytes(), coverage
}

func (l *link) deliver(packet []byte) {
	require.NoError(l.t, l.buffer.Parse(wire.NewReader(packet)))
	l.buffer.Accept(Arrival{Time: float64(l.served), OldestSeen: float64(l.served - 10)})
}

// send delivers a packet, whose acknowledgement is lost.
func (l *link) send() Coverage {
	packet, coverage := l.write()
	l.deliver(packet)
	return coverage
}

// serve runs the server's ticks, and returns what its systems saw.
func (l *link) serve(ticks int) (seen []pad) {
	for range ticks {
		l.served++
		l.buffer.Next(l.served)
		logged, _ := l.buffer.Log().At(l.served)
		seen = append(seen, logged)
	}
	return seen
}
