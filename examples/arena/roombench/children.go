//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// roleVariable makes this program a child. A child writes a greeting when it is ready, and then a usage for each
// line that it reads, all as JSON. It exits when its input ends, so it cannot outlive its parent.
const roleVariable = "ROOMBENCH_ROLE"

// usage is what a process has done since it was last asked. It fills in the fields that its role has.
type usage struct {
	Elapsed, CPU time.Duration
	// Memory is the heap and stacks in use now, garbage included.
	Memory uint64

	Rooms, Players                       int
	Due, Late, UsedInputs, MissingInputs int64
	BytesSent, BytesReceived             uint64

	// Frames are those of each match's bots. Moved is how many bots have changed place.
	Frames int64
	Moved  int
}

func (u usage) cores() float64 { return u.CPU.Seconds() / u.Elapsed.Seconds() }

func (u usage) kilobits(bytes uint64) float64 { return float64(bytes) * 8 / 1000 / u.Elapsed.Seconds() }

type child struct {
	role     string
	greeting string
	command  *exec.Cmd
	in       io.WriteCloser
	out      *json.Decoder
}

// family is the parent's children, in the order that they were started.
type family []*child

func (f *family) start(role string, arguments ...string) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c := &child{role: role, command: exec.Command(self, arguments...)}
	c.command.Env, c.command.Stderr = append(os.Environ(), roleVariable+"="+role), os.Stderr
	c.in, err = c.command.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := c.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := c.command.Start(); err != nil {
		return nil, err
	}
	*f, c.out = append(*f, c), json.NewDecoder(out)
	if err := c.out.Decode(&c.greeting); err != nil {
		return nil, fmt.Errorf("the process for the role %s did not start: %w", role, err)
	}
	return c, nil
}

func (f family) usage() ([]usage, error) {
	used := make([]usage, len(f))
	for i, c := range f {
		fmt.Fprintln(c.in) // a child that has gone fails the next line
		if err := c.out.Decode(&used[i]); err != nil {
			return nil, fmt.Errorf("the process for the role %s stopped: %w", c.role, err)
		}
	}
	return used, nil
}

func (f *family) stop() {
	for _, c := range *f {
		c.in.Close()
	}
	for _, c := range *f {
		_ = c.command.Wait() // it has printed its own error
	}
}

// answerParent is a child's side. report gives the fields of the child's own role.
func answerParent(greeting string, report func() (usage, error)) error {
	out := json.NewEncoder(os.Stdout)
	if err := out.Encode(greeting); err != nil {
		return err
	}
	lastAsked, lastCPU := time.Now(), cpuTime()
	for in := bufio.NewScanner(os.Stdin); in.Scan(); {
		used, err := report()
		if err != nil {
			return err
		}
		now, cpu := time.Now(), cpuTime()
		used.Elapsed, used.CPU = now.Sub(lastAsked), cpu-lastCPU
		lastAsked, lastCPU = now, cpu
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		used.Memory = memory.HeapInuse + memory.StackInuse
		if err := out.Encode(used); err != nil {
			return err
		}
	}
	return nil
}

// cpuTime is this process's, in its own code and in the kernel.
func cpuTime() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // it fails only for bad arguments
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}
