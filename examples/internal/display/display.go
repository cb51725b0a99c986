// Package display tells whether a window can be opened, without loading a graphics library.
package display

import (
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"runtime"
	"time"
)

// Available returns an error if there is no display to open a window on.
func Available() error {
	switch runtime.GOOS {
	case "linux", "freebsd", "netbsd", "openbsd":
		return checkX11(os.Getenv("DISPLAY"), "/tmp/.X11-unix/X")
	}
	return nil
}

var localDisplay = regexp.MustCompile(`^(?:unix)?:(\d+)(?:\.\d+)?$`)

// checkX11 looks for a local display's socket, because containers often inherit a DISPLAY with nothing behind it.
// A remote display is taken on trust.
func checkX11(display, socketPrefix string) error {
	if display == "" {
		return errors.New("there is no display: DISPLAY is not set")
	}
	number := localDisplay.FindStringSubmatch(display)
	if number == nil {
		return nil
	}
	for _, namespace := range []string{"", "@"} { // a file, or Linux's abstract name
		if socket, err := net.DialTimeout("unix", namespace+socketPrefix+number[1], time.Second); err == nil {
			return socket.Close()
		}
	}
	return fmt.Errorf("there is no display: nothing answers at DISPLAY=%s", display)
}
