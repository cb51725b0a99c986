package archenet

// RunEachFrame adds a system to this server alone, for work that needs the server, such as a timer that kicks.
// It is initialised at once, runs after the stage "receive" of each Update, and is finalised when the server closes.
// It is no part of a tick, so it must leave the world's marked state alone.
func (s *Server[I]) RunEachFrame(system System) {
	if s.closed {
		return
	}
	system.Initialize(s.sim.World.World)
	s.attach(After(StageReceive), system)
}
