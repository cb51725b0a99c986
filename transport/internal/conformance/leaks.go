package conformance

import (
	"testing"

	"go.uber.org/goleak"
)

// Main runs a package's tests, and fails if they leave a goroutine behind.
func Main(m *testing.M) {
	goleak.VerifyTestMain(m,
		goleak.IgnoreCurrent(), // kcp-go starts a scheduler when it is imported, which nothing here uses
		goleak.IgnoreAnyFunction("os/signal.NotifyContext.func1"), // the fuzzer's
	)
}
