package integration_test

import (
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
)

// ServerPush is a server-only system that moves its target once.
type ServerPush struct{ target *ecs.Entity }

func (ServerPush) Initialize(*ecs.World) {}
func (ServerPush) Finalize(*ecs.World)   {}

func (g ServerPush) Update(w *ecs.World) {
	if p := archenet.Get[runner.Position](w, *g.target); p != nil {
		p.X, *g.target = p.X+5, ecs.Entity{}
	}
}

func explainedMatch(t *testing.T, options ...archenet.GameOption) (m *runner.Match, target *ecs.Entity, heard *[]archenet.Misprediction) {
	g := runner.NewGame(options...)
	target, heard = new(ecs.Entity), new([]archenet.Misprediction)
	g.RunOnServer(func() archenet.System { return ServerPush{target} })
	m = runner.Start(t, g, nettest.Config{Link: nettest.Good}, 2)
	m.Clients[0].OnMisprediction(func(miss archenet.Misprediction) { *heard = append(*heard, miss) })
	m.Play(time.Second)
	return m, target, heard
}

func TestAShoveIsExplainedWithItsEntityFieldValuesAndSystem(t *testing.T) {
	m, target, heard := explainedMatch(t, archenet.Explain())
	c, shoved := m.Clients[0], m.Server.Tick()+1
	*target = m.Body(c)
	m.Play(time.Second)

	require.Len(t, *heard, 1)
	miss := (*heard)[0]
	assert.InDelta(t, shoved, miss.Tick, 1)
	assert.Equal(t, archenet.Misprediction{
		Tick: miss.Tick, Entity: m.Copy(c, m.Body(c)), ID: archenet.Get[archenet.Networked](m.World, m.Body(c)).ID,
		Field: "Position.X", Predicted: "0", Server: "5", Cause: archenet.CauseServerChange, System: "ServerPush",
	}, miss)
	assert.Contains(t, c.Summary().String(), "Position.X  1             a change by server-only code, in ServerPush (1)")
	assert.Empty(t, m.Clients[1].Summary())
}

func TestAChangeBetweenTicksAndARemovalAreExplained(t *testing.T) {
	m, _, heard := explainedMatch(t, archenet.Explain())
	body := m.Body(m.Clients[0])
	archenet.Get[runner.Stamina](m.World, body).Value = 1
	m.Play(time.Second)
	archenet.Remove(m.World, body)
	m.Play(time.Second)

	require.Len(t, *heard, 2)
	for i, field := range []string{"Stamina.Value", "(entity)"} {
		assert.Equal(t, field, (*heard)[i].Field)
		assert.Contains(t, (*heard)[i].String(), "a change by server-only code, between ticks")
	}
}

func TestALateInputIsExplainedAsOne(t *testing.T) {
	for _, options := range [][]archenet.GameOption{{archenet.Explain()}, {archenet.Explain(), archenet.SendOnChange()}} {
		m, _, heard := explainedMatch(t, options...)
		c := m.Clients[0]
		c.Shaper.SetOutage(true)
		c.SetInput(runner.Input{X: 1, Jump: true})
		m.Play(200 * time.Millisecond)
		c.Shaper.SetOutage(false)
		m.Play(time.Second)

		require.NotEmpty(t, *heard)
		for _, miss := range *heard {
			assert.Equal(t, archenet.CauseLateInput, miss.Cause, miss.String())
		}
		assert.Equal(t, "Position.X", c.Summary()[0].Field)
	}
}

func TestAnotherPlayersInputIsExplained(t *testing.T) {
	m, _, heard := explainedMatch(t, archenet.Explain())
	require.NoError(t, m.Server.Predict(m.Server.Players()[0], m.Body(m.Clients[1])))
	m.Play(time.Second)
	*heard = nil
	m.Clients[1].SetInput(runner.Input{Y: 1})
	m.Play(time.Second)

	require.NotEmpty(t, *heard)
	for _, miss := range *heard {
		assert.Equal(t, archenet.CauseOtherInput, miss.Cause, miss.String())
	}
}

func TestACauseThatIsNotKnownIsCalledUnknown(t *testing.T) {
	m, _, heard := explainedMatch(t, archenet.Explain())
	c := m.Clients[0]
	c.SetInput(runner.Input{X: 1})
	archenet.Get[runner.Position](c.World, m.Copy(c, m.Body(c))).Y = 3
	m.Play(time.Second)
	require.Len(t, *heard, 1)
	assert.Equal(t, archenet.CauseUnknown, (*heard)[0].Cause)

	m, target, heard := explainedMatch(t)
	*target = m.Body(m.Clients[0])
	m.Play(time.Second)
	require.Len(t, *heard, 1)
	assert.Equal(t, archenet.CauseUnknown, (*heard)[0].Cause, "this server does not trace")
}
