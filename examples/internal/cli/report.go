package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/archenet/archenet/examples/internal/match"
)

func (g Game[I]) sim(ctx context.Context, o *Options) error {
	o.limitTo(time.Minute)
	return report(o, func() (match.Result, error) { return match.Simulate(ctx, g.Describe(), o.Config) })
}

func (g Game[I]) bots(ctx context.Context, o *Options) error {
	if err := o.checkAddress(); err != nil {
		return err
	}
	o.limitTo(time.Minute)
	o.Client.NoResume = !o.resume
	return report(o, func() (match.Result, error) { return match.Visit(ctx, o.Operand, g.Describe(), o.Config) })
}

// report plays a match, with its progress on a terminal, and prints what happened.
func report(o *Options, play func() (match.Result, error)) error {
	erase := showProgress(o)
	r, err := play()
	erase()
	if err != nil {
		return err
	}
	if o.json {
		err = json.NewEncoder(os.Stdout).Encode(r.Full)
	} else {
		err = printTable(os.Stdout, r)
	}
	if err != nil || r.ServerSide == nil {
		return err
	}
	if !r.Converged {
		err = fmt.Errorf("the match did not converge: %w", r.Difference)
	}
	return errors.Join(err, r.RecordingError)
}

func showProgress(o *Options) (erase func()) {
	const interval, blankLine = 500 * time.Millisecond, "\r\x1b[K"
	if info, err := os.Stderr.Stat(); err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return func() {}
	}
	last := time.Now()
	o.Progress = func(done time.Duration) {
		if time.Since(last) >= interval {
			last = time.Now()
			fmt.Fprintf(os.Stderr, "%splayed %v of %v", blankLine, done.Round(time.Second), o.Duration)
		}
	}
	return func() { fmt.Fprint(os.Stderr, blankLine) }
}

// printTable prints a row for each key that is a number, a bool or a string, and then what the tools found.
func printTable(out io.Writer, r match.Result) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	full := reflect.Indirect(reflect.ValueOf(r.Full))
	for _, field := range reflect.VisibleFields(full.Type()) {
		key, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		value, absent := full.FieldByIndexErr(field.Index)
		if absent != nil || key == "" || key == "-" || options == "omitzero" && value.IsZero() {
			continue
		}
		switch {
		case value.CanFloat():
			fmt.Fprintf(table, "%s\t%.2f\n", key, value.Float())
		case value.CanInt(), value.CanUint(), value.Kind() == reflect.Bool, value.Kind() == reflect.String:
			fmt.Fprintf(table, "%s\t%v\n", key, value)
		}
	}
	if r.ServerSide != nil && len(r.Bandwidth) > 0 {
		fmt.Fprint(table, "\nfield\tbits per snapshot\tshare\n")
		largestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(r.Bandwidth[b], r.Bandwidth[a]), cmp.Compare(a, b)) }
		for _, field := range slices.SortedFunc(maps.Keys(r.Bandwidth), largestFirst) {
			fmt.Fprintf(table, "%s\t%.1f\t%.1f%%\n", field, r.Bandwidth[field], 100*r.Bandwidth[field]/8/r.SnapshotBytes)
		}
	}
	if r.Audit != nil {
		fmt.Fprintf(table, "\naudit findings: %d\n", len(r.Audit))
	}
	for _, finding := range r.Audit {
		fmt.Fprintln(table, finding)
	}
	if r.Explain != nil {
		fmt.Fprintf(table, "\n%s\n", strings.TrimSpace(r.Explain.String()))
	}
	if r.ServerSide != nil && r.Views != nil {
		fmt.Fprintf(table, "\n%v", r.Views)
	}
	return table.Flush()
}
