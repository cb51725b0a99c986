package window

import (
	"time"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
)

const (
	playerSize = rules.PlayerRadius * unit
	flailSize  = rules.FlailRadius * unit
	boltSize   = rules.BoltRadius * unit
	flashTime  = 200 * time.Millisecond
)

func (s *scene) draw(m *mesh, aim rules.Point) {
	drawCurrent(m, s.now)
	for _, b := range s.players {
		strength := float32(0.25)
		if read[rules.Stamina](s, b).Sprinting {
			strength = 0.7
		}
		s.drawTrail(m, b, playerSize*0.8, strength)
		m.disc(onScreen(b.at.Point).Plus(xy(2, 3)), playerSize/(1+0.2*max(0, b.at.Z)), black.faded(0.45))
	}
	for _, b := range s.flails {
		s.drawFlail(m, b)
	}
	for _, b := range s.players {
		s.drawPlayer(m, b, aim)
	}
	for _, b := range s.bolts {
		s.drawTrail(m, b, boltSize*0.8, 0.6)
		m.glow(lifted(b.at), 3.5*boltSize, b.tint.faded(0.7))
		m.disc(lifted(b.at), boltSize, b.tint.toward(white, 0.7))
	}
}

// nameplate is the middle of the name above a player.
func (b *body) nameplate() point { return lifted(b.at).Minus(xy(0, playerSize+21)) }

// drawTrail draws a ribbon that narrows and fades with age.
func (s *scene) drawTrail(m *mesh, b *body, width, strength float32) {
	var last, lastSide point
	var lastTint tint
	for i, f := range b.trail {
		if i > 0 && f.at.Minus(last).Length() < 2 {
			continue
		}
		fresh := 1 - float32(s.now.Sub(f.when))/float32(trailTime)
		side, t := point{}, b.tint.faded(strength*fresh)
		if i > 0 {
			way := last.Toward(f.at)
			side = xy(-way.Y, way.X).Times(width * fresh)
			m.quad(last.Plus(lastSide), last.Minus(lastSide), f.at.Minus(side), f.at.Plus(side), lastTint, t)
		}
		last, lastSide, lastTint = f.at, side, t
	}
}

func (s *scene) drawFlail(m *mesh, b *body) {
	at := lifted(b.at)
	s.drawTrail(m, b, flailSize*0.7, 0.2)
	if holder := s.bodies[read[rules.Flail](s, b).Holder]; holder != nil {
		const links = 8
		for i := range links {
			m.disc(at.Plus(lifted(holder.at).Minus(at).Times(float32(i)/links)), 1.8, b.tint.toward(dimInk, 0.6))
		}
	}
	const spikes = 8
	steel, roll := b.tint.toward(white, 0.45), (at.X+at.Y)/120
	for i := range spikes {
		way := heading(roll + float32(i)/spikes)
		m.line(at, at.Plus(way.Times(flailSize+2.5)), 2, steel)
	}
	m.disc(at, flailSize-1, steel)
	m.disc(at, flailSize-2.5, b.tint.toward(black, 0.5))
}

func (s *scene) drawPlayer(m *mesh, b *body, aim rules.Point) {
	at, size := lifted(b.at), playerSize*(1+0.12*max(0, b.at.Z))
	health := read[rules.Fighter](s, b).Health
	if health == 0 {
		m.disc(at, size, b.tint.toward(groove, 0.75))
		m.line(at.Minus(xy(5, 5)), at.Plus(xy(5, 5)), 2.5, ink)
		m.line(at.Minus(xy(5, -5)), at.Plus(xy(5, -5)), 2.5, ink)
		return
	}
	facing := b.facing
	if b.mine {
		facing = b.at.Toward(aim)
		m.glow(at, 2.8*size, b.tint.faded(0.45))
		m.line(at, at.Plus(facing.Times(size+7)), 5, b.tint.toward(white, 0.6))
	}
	skin := b.tint.toward(white, max(0, 1-float32(s.now.Sub(b.struck))/float32(flashTime)))
	m.disc(at, size, skin.toward(white, 0.5))
	m.disc(at, size-1.8, skin)
	for _, side := range [...]float32{-4, 4} {
		m.disc(at.Plus(facing.Times(size*0.4)).Plus(xy(-facing.Y, facing.X).Times(side)), 2.2, page)
	}

	m.bar(box(at.X-15, at.Y-playerSize-12, 30, 3), float32(health)/rules.MaxHealth, healthTint(health))
	if b.mine {
		m.bar(box(at.X-15, at.Y-playerSize-8, 30, 2), read[rules.Stamina](s, b).Value/rules.MaxStamina, amber)
	}
}

func healthTint(health uint8) tint {
	if health <= rules.MaxHealth/3 {
		return pink
	}
	return green
}

// drawGhosts rings each player where the server last put them, and this one where the raw prediction has them.
func (s *scene) drawGhosts(m *mesh) {
	for _, b := range s.players {
		if heard, ok := archenet.Latest[rules.Position](s.client, b.entity); ok {
			t := serverGhost.faded(0.3)
			if b.mine {
				t = serverGhost
			}
			m.ring(lifted(heard), playerSize+1, 1.5, t)
		}
	}
	if s.me != nil {
		m.ring(lifted(read[rules.Position](s, s.me)), playerSize+4, 1.3, predictedGhost.faded(0.9))
	}
}
