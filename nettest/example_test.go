package nettest_test

import (
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
)

// A press made on a bad link reaches the server once, and both sides end up agreeing.
// The package runner stands in for your game.
func ExampleNew() {
	match, err := nettest.New(runner.NewGame(), nettest.Config{Link: nettest.Poor, Seed: 1})
	if err != nil {
		log.Fatal(err)
	}
	body := runner.Spawn(match.World)
	match.Server.OnJoin(func(p archenet.Player) { match.Server.Own(p, body) })
	client, err := match.Join()
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(match.Start(), match.Run(2*time.Second)); err != nil {
		log.Fatal(err)
	}

	client.SetInput(runner.Input{Jump: true})
	if err := match.Run(time.Second); err != nil {
		log.Fatal(err)
	}
	fmt.Println("jumps:", archenet.Get[runner.Tally](match.World, body).Jumps)
	fmt.Println("difference:", match.Converge(5*time.Second))
	// Output:
	// jumps: 1
	// difference: <nil>
}

// exampleT stands in for a test's *testing.T.
type exampleT struct{}

func (exampleT) Helper()                           {}
func (exampleT) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }

// Check plays a script, and fails the test if the game mispredicts, does not converge or has a mistake that the audit finds.
// The package runner stands in for your game.
func ExampleCheck() {
	var t exampleT
	report := nettest.Check(t, nettest.Scenario[runner.Input]{
		Game: runner.NewGame(),
		Serve: func(server *archenet.Server[runner.Input], world *ecs.World) {
			server.OnJoin(func(p archenet.Player) { server.Own(p, runner.Spawn(world)) })
		},
		Script: func(_ int, elapsed time.Duration) runner.Input {
			return runner.Input{X: 1, Jump: elapsed > time.Second}
		},
		Link:     nettest.LAN,
		Duration: 2 * time.Second,
	})
	fmt.Println("mispredictions:", report.Mispredictions, "findings:", len(report.Findings))
	// Output: mispredictions: 0 findings: 0
}
