package transport

import (
	"math/rand/v2"
	"sync"
)

// Shaper is a handle on one client's link, in both directions. Any goroutine may change it during
// play, and every connection dialled through it follows. Packets already on their way are not affected.
type Shaper struct {
	mu           sync.Mutex
	link         Link
	outage       bool
	seed         uint64
	conditioners uint64
}

// NewShaper returns a shaper whose losses and delays follow from seed.
func NewShaper(link Link, seed uint64) *Shaper {
	return &Shaper{link: link.clamped(), seed: seed}
}

// Link returns the link, with its values clamped.
func (s *Shaper) Link() Link {
	link, _ := s.current()
	return link
}

// SetLink changes the link.
func (s *Shaper) SetLink(link Link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.link = link.clamped()
}

// SetOutage starts or ends an outage, during which every packet is dropped.
func (s *Shaper) SetOutage(outage bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outage = outage
}

// Conditioner returns one more direction that follows this shaper, with random numbers of its own.
// A transport takes two for each connection.
func (s *Shaper) Conditioner() *Conditioner {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conditioners++
	return &Conditioner{shaper: s, random: rand.New(rand.NewPCG(s.seed, s.conditioners))}
}

func (s *Shaper) current() (link Link, outage bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.link, s.outage
}
