package match

import (
	"errors"

	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/carball/rules"
	shared "github.com/archenet/archenet/examples/internal/match"
	"github.com/archenet/archenet/physics/box2d"
)

// VisitReport is what bots on somebody else's server can tell by themselves.
type VisitReport struct {
	shared.ClientSide
	shared.Tools
	// Hits counts those that the server agreed to, summed over the bots.
	Hits int `json:"hits"`
	// Converged says that, once the bots had stopped, all that they predict fell asleep exactly where the server has it.
	Converged bool `json:"converged"`
}

func visitMeter(m *shared.Match[rules.Input]) shared.Meter {
	var heard, hits int
	count := func(_ rules.Hit, h archenet.Heard) {
		if h.Status == archenet.Confirmed || h.Status == archenet.Received {
			heard++
		}
	}
	pending := func() (err error) {
		for _, b := range m.Bots() {
			err = errors.Join(err, b.(driver).unsettled())
		}
		return err
	}
	return shared.Meter{
		Start: func() {
			for _, b := range m.Bots() {
				archenet.OnEvent(b.(driver).client, count)
			}
		},
		Stop:    func() { hits = heard },
		Pending: pending,
		Report:  func(r shared.Report) any { return VisitReport{r.ClientSide, r.Tools, hits, pending() == nil} },
	}
}

// unsettled returns an error unless every moving body that the client predicts sleeps at the pose that the server last sent.
func (d driver) unsettled() error {
	bodies := generic.NewFilter1[box2d.Pose]().With(generic.T[rules.Home](), generic.T[archenet.Simulated]())
	for query := bodies.Query(d.world); query.Next(); {
		sent, found := archenet.Latest[box2d.Pose](d.client, query.Entity())
		if !found || sent != *query.Get() || !box2d.Asleep(d.world, query.Entity()) {
			query.Close()
			return errors.New("a body is not at rest where the server has it")
		}
	}
	return nil
}
