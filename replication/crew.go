package replication

import "runtime"

const maxCrews = 4

// crewRows is the least work that pays for waking another core, in changed rows times baselines. Tests lower it.
var crewRows = 16_000

// crew encodes for some of the leads, on one goroutine. It writes only to itself and to them.
type crew struct {
	blockWriter
	sender *Sender
	leads  []*lead
	// run is made once, as a closure for each go statement would allocate.
	run func()
}

// shareOut encodes for all the leads, on as many cores as the rows are worth. No goroutine outlives it.
func (s *Sender) shareOut(rows int) {
	n := max(1, min(rows/crewRows, len(s.leads), maxCrews))
	if n > 1 {
		n = min(n, runtime.GOMAXPROCS(0))
	}
	for len(s.crews) < n {
		c := &crew{sender: s}
		c.prepare(s.rows.components)
		c.run = func() {
			defer s.working.Done()
			c.encode()
		}
		s.crews = append(s.crews, c)
	}
	s.working.Add(n - 1)
	for i, c := range s.crews[:n] {
		if c.leads = s.leads[i*len(s.leads)/n : (i+1)*len(s.leads)/n]; i > 0 {
			go c.run()
		}
	}
	s.crews[0].encode()
	s.working.Wait()
}
