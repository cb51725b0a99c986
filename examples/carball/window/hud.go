package window

import (
	"fmt"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/carball/rules"
)

const help = "A, D or arrows: drive      Space: jump, and turn upright      Escape: leave"

func (p *painter) drawHUD(client *archenet.Client[rules.Input], w *ecs.World) {
	const middle, bannerLine = screenWidth / 2, 150
	p.write(middle, screenHeight-26, 14, help, light)
	if client.State() != archenet.Playing {
		p.write(middle, bannerLine, 32, fmt.Sprint(client.State(), "..."), light)
		return
	}
	for team, goals := range ecs.GetResource[rules.Score](w).Goals {
		p.write(middle-40*float64(rules.Team(team).Forward()), 14, 44, fmt.Sprint(goals), teamColours[team])
	}
	stats := client.Stats()
	p.write(screenWidth-250, 14, 14, fmt.Sprintf("round trip %d ms    input delay %d    rollback %d    mispredictions %d",
		stats.RoundTrip.Milliseconds(), stats.InputDelay, stats.Lead, stats.Mispredictions), grey)

	switch round := ecs.GetResource[rules.Round](w); {
	case round.IsCheering(client.Tick()):
		p.write(middle, bannerLine, 56, "GOAL!", flash)
	case round.IsCountingDown(client.Tick()):
		p.write(middle, bannerLine, 32, "Get ready", light)
	}
}
