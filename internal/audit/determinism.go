package audit

// repeats runs the tick again, and reports whether the result is base's. If it is not, that is a finding.
// prepare is what base's run was prepared with.
func (a *Auditor) repeats(base result, prepare func(*shadow)) bool {
	d, differs := base.divergence(a.shadow(liveOrder).run(runOptions{prepare: prepare}))
	if differs {
		a.reportUnrepeatable(d)
	}
	return !differs
}

// checkOrder runs the tick with the entities in reverse order, and reports a result that is not base's.
func (a *Auditor) checkOrder(base result) {
	runReversed := func() (divergence, bool) { return base.divergence(a.shadow(reverseOrder).run(runOptions{})) }
	d, differs := runReversed()
	if !differs || a.unrepeatableSystems[d.system] {
		return
	}
	// A system that keeps state between runs also differs here, so each order must first give its own result again.
	if !a.repeats(base, nil) {
		return
	}
	if again, differs := runReversed(); differs && again == d {
		a.reportOrder(d)
	}
}
