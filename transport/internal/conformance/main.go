package conformance

import (
	"flag"
	"testing"

	"go.uber.org/goleak"
)

// Main runs a package's tests, and fails if they leave a goroutine behind.
func Main(m *testing.M) {
	// Tests on real sockets mostly wait, so more of them run at once than there are cores. -parallel still overrides this.
	_ = flag.Set("test.parallel", "8") // the flag exists, and the value is valid
	goleak.VerifyTestMain(m,
		goleak.IgnoreCurrent(), // kcp-go starts a scheduler when it is imported, which nothing here uses
		goleak.IgnoreAnyFunction("os/signal.NotifyContext.func1"), // the fuzzer's
	)
}
