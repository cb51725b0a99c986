package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"text/tabwriter"
	"time"
)

// report is a workload's figures, in the order that they are printed.
type report []figure

type figure struct {
	key   string
	value any
}

func (r report) get(key string) any {
	for _, f := range r {
		if f.key == key {
			return f.value
		}
	}
	return nil
}

func (r report) writeTable(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, f := range r {
		text := fmt.Sprint(f.value)
		if v, isFloat := f.value.(float64); isFloat && v != math.Trunc(v) {
			// Four digits, and never so few that a small count reads as zero.
			text = strconv.FormatFloat(v, 'f', max(0, 3-int(math.Floor(math.Log10(math.Abs(v))))), 64)
		}
		fmt.Fprintf(table, "%s\t%s\n", f.key, text)
	}
	return table.Flush()
}

func (r report) writeJSON(out io.Writer) error {
	object := map[string]any{}
	for _, f := range r {
		object[f.key] = f.value
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(object)
}

// timings are the durations of one piece of work. A busy machine disturbs their median less than their mean.
type timings []time.Duration

func (t *timings) since(start time.Time) { *t = append(*t, time.Since(start)) }

func (t timings) medianMicroseconds() float64 {
	// A clock may be too coarse to see the work, and ratios must stay finite.
	return float64(max(1, slices.Sorted(slices.Values(t))[len(t)/2])) / float64(time.Microsecond)
}

// allocations counts the heap objects that the process has made so far.
func allocations() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}

// settleRuntime has the runtime do now what would otherwise count as allocations: start spare threads, and tidy up.
func settleRuntime() {
	const spareThreads = 8
	var started, done sync.WaitGroup
	started.Add(spareThreads)
	for range spareThreads {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			started.Done()
			started.Wait()
		})
	}
	done.Wait()
	debug.FreeOSMemory()
}

func liveHeapKB() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1024
}

// settledHeapKB is liveHeapKB for just after a server has been dropped. An encoder's goroutine that has yet to run keeps the
// server alive through one collection.
func settledHeapKB() float64 {
	runtime.GC()
	return liveHeapKB()
}
