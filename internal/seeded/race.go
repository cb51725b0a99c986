package seeded

import (
	"runtime/debug"
	"slices"
)

// UnderRace reports whether the race detector is on. It allocates, empties pools at random and slows everything.
func UnderRace() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
