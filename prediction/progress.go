package prediction

// progress is how far the simulation had got through what the client's players have done: to a tick, with the newest press
// and the newest action so far.
type progress struct {
	tick   int64
	press  uint32
	action uint64
}

func (p *Predictor) progress() progress {
	at := progress{tick: p.now()}
	at.press, _ = p.inputs.Progress()
	if p.actions != nil {
		at.action, _ = p.actions()
	}
	return at
}

// isSettled reports whether the snapshot has dealt with every press and action that had been simulated by then.
func (p *Predictor) isSettled(at progress) bool {
	if _, settled := p.inputs.Progress(); at.press > settled {
		return false
	}
	if p.actions != nil {
		if _, settled := p.actions(); at.action > settled {
			return false
		}
	}
	return p.oldestLocalPress == nil || at.tick < p.oldestLocalPress()
}

// hasPassed reports whether the server, at a snapshot's tick, must have done whatever the client had done by then. It has
// not while it lacks an earlier press or action, which may still come late.
func (p *Predictor) hasPassed(at progress, snapshotTick int64) bool {
	return at.tick <= snapshotTick && p.isSettled(at)
}
