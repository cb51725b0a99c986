package match

import (
	"math"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/carball/rules"
	shared "github.com/archenet/archenet/examples/internal/match"
	"github.com/archenet/archenet/physics/box2d"
)

// Report is the shared report with carball's own keys, which cover the measured time. docs/carball.md explains each.
type Report struct {
	Goals         int     `json:"goals"`
	Hits          int     `json:"hits"`
	DistanceMoved float64 `json:"distance_moved"`
	CratesMoved   int     `json:"crates_moved"`
	CratesAsleep  int     `json:"crates_asleep"`
	SnapshotsSent int64   `json:"snapshots_sent"`
	shared.Report
}

// meter watches a server's world, and changes nothing.
type meter struct {
	report Report
	isOn   bool
	cars   *generic.Filter1[box2d.Pose]
	crates *generic.Filter2[box2d.Pose, rules.Home]
	// last is where each car was a tick ago, and moved has the crates that have left home.
	last  map[ecs.Entity]box2d.Pose
	moved map[ecs.Entity]bool
}

func simMeter(match *shared.Match[rules.Input]) shared.Meter {
	m := &meter{
		cars:   generic.NewFilter1[box2d.Pose]().With(generic.T[rules.Car]()),
		crates: generic.NewFilter2[box2d.Pose, rules.Home]().With(generic.T[rules.Crate]()),
		last:   map[ecs.Entity]box2d.Pose{}, moved: map[ecs.Entity]bool{},
	}
	match.Game.RunOnServer(func() archenet.System { return archenet.SystemFunc(m.watch) })
	var sentBefore int64
	var counts Report
	return shared.Meter{
		Start: func() {
			m.isOn, sentBefore = true, match.Server.Stats().SnapshotsSent
			archenet.OnEmitted(match.Server, func(rules.Hit, ecs.Entity) { m.report.Hits++ })
			archenet.OnEmitted(match.Server, func(rules.Goal, ecs.Entity) { m.report.Goals++ })
		},
		Stop: func() {
			m.isOn, counts = false, m.report
			counts.SnapshotsSent, counts.CratesMoved = match.Server.Stats().SnapshotsSent-sentBefore, len(m.moved)
		},
		Report: func(r shared.Report) any {
			counts.Report = r
			return counts
		},
	}
}

func (m *meter) watch(w *ecs.World) {
	if !m.isOn {
		return
	}
	isKickOff := ecs.GetResource[archenet.Tick](w).Number == ecs.GetResource[rules.Round](w).KickOff
	for query := m.cars.Query(w); query.Next(); {
		pose := *query.Get()
		if last, found := m.last[query.Entity()]; found && !isKickOff {
			m.report.DistanceMoved += math.Hypot(float64(pose.X-last.X), float64(pose.Y-last.Y))
		}
		m.last[query.Entity()] = pose
	}
	m.report.CratesAsleep = 0
	for query := m.crates.Query(w); query.Next(); {
		pose, home := query.Get()
		if math.Hypot(float64(pose.X-home.X), float64(pose.Y-home.Y)) > rules.CrateWidth/2 {
			m.moved[query.Entity()] = true
		}
		if box2d.Asleep(w, query.Entity()) {
			m.report.CratesAsleep++
		}
	}
}
