package main

import (
	"testing"
	"time"

	"github.com/archenet/archenet/nettest"
)

func TestPredictionHoldsOnAPoorLink(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	match, err := nettest.New(newGame(), nettest.Config{Link: nettest.Poor, Seed: 1})
	must(err)
	welcome(match.Server, match.World)
	player, err := match.Join()
	must(err)
	must(match.Start())

	for _, input := range []Input{{}, {X: 1}, {X: -1, Dash: true}, {Y: 1}, {}} {
		player.SetInput(input)
		must(match.Run(2 * time.Second))
	}
	must(match.Converge(10 * time.Second))
	if stats := player.Stats(); stats.Mispredictions > stats.Snapshots/50 {
		t.Errorf("%d of %d snapshots were mispredicted", stats.Mispredictions, stats.Snapshots)
	}
}
