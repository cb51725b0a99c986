package access_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/access"
	"github.com/archenet/archenet/internal/runner"
)

func TestOnlyAPlayerWhoDoesNothingIsKicked(t *testing.T) {
	p := newProcess(t, access.Config{})
	r := p.open()
	access.KickIdle(r.Server, 10*time.Second, nil)
	active, spectator := p.join(r, "192.0.2.1:1", ""), p.dial(r, "192.0.2.1:2", archenet.ClientConfig{Spectator: true})
	active.script = runner.Wander(1)
	idle := p.join(r, "192.0.2.1:3", "")
	idle.script = func(time.Duration) runner.Input { return runner.Input{X: 1} }

	p.run(9 * time.Second)
	p.requirePlaying(idle)
	p.run(2 * time.Second)
	p.requireEnded(idle, archenet.ErrKicked, "you were idle for 10s")
	p.run(20 * time.Second)
	p.requirePlaying(active, spectator)
}

func TestTheTimeBetweenRoundsDoesNotCount(t *testing.T) {
	p := newProcess(t, access.Config{})
	r := p.open()
	isBetweenRounds := true
	access.KickIdle(r.Server, 10*time.Second, func(archenet.Player) bool { return isBetweenRounds })
	idle := p.join(r, "192.0.2.1:1", "")
	p.run(30 * time.Second)

	isBetweenRounds = false
	p.run(9 * time.Second)
	p.requirePlaying(idle)
	p.run(2 * time.Second)
	p.requireEnded(idle, archenet.ErrKicked, "idle")
	assert.Panics(t, func() { access.KickIdle(r.Server, 0, nil) })
}
