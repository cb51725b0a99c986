package audit

import "slices"

// ticksAhead returns how many ticks this tick's check of the rebuilders runs. Two ticks show a cache that is carried
// from one tick to the next. The rare longer runs show one that takes time to matter, such as a sleep timer.
func (a *Auditor) ticksAhead() int {
	for _, ticks := range []int{128, 16} {
		if a.ticks%int64(ticks) == 0 {
			return ticks
		}
	}
	return 2
}

// checkRebuilders reports the systems whose Rebuild changes the result. It runs some ticks as the server does, with no
// Rebuild between them, and again as a client may, with one before each. Only the shared systems change the world
// during those ticks, so a Rebuild that recovers all of its state from the world makes no difference.
func (a *Auditor) checkRebuilders() {
	names := a.shadow(liveOrder).names
	suspects := slices.DeleteFunc(slices.Clone(a.shadow(liveOrder).rebuilders), func(system int) bool {
		return a.lossyRebuilders[names[system]]
	})
	if len(suspects) == 0 {
		return
	}
	runRebuilding := func(systems ...int) result {
		return a.shadow(liveOrder).run(runOptions{extraTicks: a.ticksAhead() - 1, rebuildBetweenTicks: systems})
	}
	uninterrupted := runRebuilding()
	diverges := func(systems ...int) (divergence, bool) { return uninterrupted.divergence(runRebuilding(systems...)) }

	d, differs := diverges(suspects...)
	if !differs || a.unrepeatableSystems[d.system] || !a.confirmed() || !a.repeats(uninterrupted, repeatsBeforeBlame) {
		return
	}
	for _, system := range suspects {
		if d, differs := diverges(system); differs {
			a.reportLossyRebuild(names[system], d.about)
		}
	}
}
