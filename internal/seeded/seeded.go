// Package seeded makes a package's property tests repeatable, when they import it. Run them with -rapid.seed=0
// to try new cases.
package seeded

import (
	"flag"

	_ "pgregory.net/rapid" // declares the flag
)

func init() {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		// The flag is a number, so this cannot fail.
		_ = seed.Set("1")
	}
}
