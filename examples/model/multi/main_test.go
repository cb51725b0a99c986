package main

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mlange-42/arche-model/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

func TestTwoSchedulersSeeEachOthersLapAndSayGoodbye(t *testing.T) {
	now := time.Unix(0, 0)
	clock := func() time.Time { return now }
	network := transport.NewMemory(transport.Limits{})
	host, server, err := newHost(network, clock)
	require.NoError(t, err)

	models := []*model.Model{host}
	var boards [2]strings.Builder
	var clients [2]*archenet.Client[Input]
	for i := range clients {
		var m *model.Model
		m, clients[i], err = newPlayer(network.Dialer(transport.NewShaper(nettest.Good, uint64(i))), clock, &boards[i])
		require.NoError(t, err)
		models = append(models, m)
	}
	run := func(frames int, models ...*model.Model) {
		for range frames {
			now = now.Add(time.Second / 60)
			for _, m := range models {
				m.Update()
				m.UpdateUI()
			}
		}
	}
	for _, m := range models {
		m.Initialize()
	}
	run(300, models...)

	for i, client := range clients {
		assert.Equal(t, "lap 1\nlap 1\n", boards[i].String())
		assert.Greater(t, client.Stats().Confirmed, 9*client.Stats().Mispredictions)
		models[1+i].Finalize()
	}
	run(30, host)
	assert.EqualValues(t, 2, server.Stats().Ends["left"])
}

func TestTheManualShowsEveryChangedLine(t *testing.T) {
	lines := func(path string) []string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return strings.Split(strings.ReplaceAll(string(text), "\r", ""), "\n")
	}
	before, after := lines("../single/game.go"), lines("game.go")
	var changed []string
	for _, line := range before {
		if !slices.Contains(after, line) {
			changed = append(changed, "-"+line)
		}
	}
	for _, line := range after {
		if !slices.Contains(before, line) {
			changed = append(changed, "+"+line)
		}
	}
	shown := slices.DeleteFunc(lines("../../../docs/existing-game.md"), func(line string) bool {
		return !strings.HasPrefix(line, "+\t") && !strings.HasPrefix(line, "-\t")
	})
	assert.ElementsMatch(t, changed, shown)
}
