package window

import (
	"errors"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
)

// session is a live match as one player sees it, in a window or in a page.
type session struct {
	Config
	// hear is given each line of chat.
	hear     func(rules.Chat)
	admitted bool
	// isRejoining is true from the loss of the player's place until a server admits them again.
	isRejoining bool

	drawOptions drawOptions
	scene       scene
	effects     effects
	graphs      graphs
}

func newSession(config Config, hear func(rules.Chat)) *session {
	s := &session{Config: config, hear: hear, drawOptions: everythingOn}
	s.listen()
	return s
}

// listen sets up the scene and the event handlers for the current client.
func (s *session) listen() {
	s.admitted, s.scene, s.graphs = false, newScene(s.World, s.Client), graphs{}
	s.effects.scene, s.effects.drawOptions = &s.scene, &s.drawOptions
	archenet.OnEvent(s.Client, s.effects.hearBeam)
	archenet.OnEvent(s.Client, s.effects.hearBurst)
	archenet.OnEvent(s.Client, s.effects.hearHit)
	archenet.OnMessage(s.Client, s.hear)
}

// steer passes input on. A beam leaves the player as they are drawn, so that it is judged as it was seen.
func (s *session) steer(input rules.Input) {
	if me := s.scene.me; me != nil {
		input.BeamFrom = me.at.Point
	}
	s.Client.SetInput(input)
}

// update brings the client, and all that is drawn from it, up to now. It reports false once the client has ended.
func (s *session) update(now time.Time) bool {
	s.effects.expire(now)
	err := s.Client.Update(now)
	alive := err == nil || s.rejoin(err)
	s.admitted = s.admitted || s.Client.Player() != 0
	if s.admitted && s.isRejoining {
		s.isRejoining = false
		s.hear(rules.Chat{Text: "Your place was gone, so you have joined afresh. Anything that you said meanwhile was not sent."})
	}
	s.scene.update(now, s.drawOptions)
	if s.graphs.due(now) {
		s.graphs.add(now, s.Client.Stats())
	}
	return alive
}

// rejoin replaces a client whose place is gone. One that was kicked or refused stays out.
func (s *session) rejoin(cause error) bool {
	if s.Rejoin == nil || !errors.Is(cause, archenet.ErrResumeExpired) && !errors.Is(cause, archenet.ErrServerRestarted) {
		return false
	}
	client, err := s.Rejoin()
	if err != nil {
		return false
	}
	s.Client, s.isRejoining = client, true
	s.listen()
	return true
}

// gauge is one of the player's vitals. It is full at a share of 1.
type gauge struct {
	name  string
	share float32
	tint  tint
}

// gauges lists the player's vitals. A spectator has none.
func (s *session) gauges() []gauge {
	me := s.scene.me
	if me == nil {
		return nil
	}
	health, weapons := read[rules.Fighter](&s.scene, me).Health, read[rules.Weapons](&s.scene, me)
	since := func(tick int64) float32 {
		return float32(s.Client.Tick()-tick) * ecs.GetResource[archenet.Tick](s.World).Delta
	}
	return []gauge{
		{"HEALTH", float32(health) / rules.MaxHealth, healthTint(health)},
		{"STAMINA", read[rules.Stamina](&s.scene, me).Value / rules.MaxStamina, amber},
		{"BOLT", since(weapons.LastBolt) / rules.BoltReload, me.tint},
		{"BEAM", since(weapons.LastBeam) / rules.BeamReload, me.tint},
	}
}

// notice says why the player cannot play just now. Its headline is empty if they can.
func (s *session) notice() (headline, detail string) {
	switch s.Client.State() {
	case archenet.Connecting, archenet.Loading:
		if s.isRejoining {
			return "Reconnecting", "Waiting for the server."
		}
		return "Joining", "Waiting for the server."
	case archenet.Reconnecting:
		return "Reconnecting", "The server is silent. If it is still running, it keeps your place for a while."
	case archenet.Closed:
		if !s.admitted && !s.isRejoining {
			return "Could not join", archenet.PlainText(s.Client.Err().Error())
		}
		return "Disconnected", archenet.PlainText(s.Client.Err().Error())
	}
	if me := s.scene.me; me != nil && read[rules.Fighter](&s.scene, me).Health == 0 {
		return "Knocked out", "Back in a moment."
	}
	return "", ""
}
