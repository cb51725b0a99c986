package audit

// repeatsBeforeBlame is how often a run must give the same result before a difference from it is put down to anything
// but chance. One repeat is too few: a range over a small map takes the same order most of the time.
const repeatsBeforeBlame = 32

// repeats does the run that gave first some more times, and reports whether the result is always the same.
// If it is not, that is a finding.
func (a *Auditor) repeats(first result, times int) bool {
	options := first.options
	options.isBase, options.afterSystem = false, nil
	for range times {
		if d, differs := first.divergence(a.shadow(liveOrder).run(options)); differs {
			a.reportUnrepeatable(d)
			return false
		}
	}
	return true
}

// checkOrder runs the tick with the entities in reverse order, and reports a result that is not base's.
func (a *Auditor) checkOrder(base result) {
	runReversed := func() (divergence, bool) { return base.divergence(a.shadow(reverseOrder).run(runOptions{})) }
	d, differs := runReversed()
	if !differs || a.unrepeatableSystems[d.system] || a.reported[findingKey{orderDependent, d.about, d.system}] {
		return
	}
	if !a.confirmed() || !a.repeats(base, repeatsBeforeBlame) {
		return
	}
	if again, differs := runReversed(); differs && again == d {
		a.reportOrder(d)
	}
}
