package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// FieldSummary is how often one field was mispredicted.
type FieldSummary struct {
	Field string `json:"field"`
	Count int64  `json:"count"`
	// Causes splits the count, by a [Cause] with its system.
	Causes map[string]int64 `json:"causes"`
	// Example describes the first whose cause is unknown, or else the first.
	Example string `json:"example"`
}

func (f FieldSummary) unexplained() bool { return f.Causes[string(CauseUnknown)] > 0 }

// Summary ranks fields by how often they were mispredicted, most first.
type Summary []FieldSummary

// Merge returns the sum of two summaries, such as those of two clients.
func (s Summary) Merge(other Summary) Summary {
	var sum Summary
	for _, f := range slices.Concat(s, other) {
		total := sum.entry(f.Field, f.Example)
		total.Count += f.Count
		if f.unexplained() && !total.unexplained() {
			total.Example = f.Example
		}
		for cause, count := range f.Causes {
			total.Causes[cause] += count
		}
	}
	slices.SortFunc(sum, func(a, b FieldSummary) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Field, b.Field))
	})
	return sum
}

func (s *Summary) entry(field, example string) *FieldSummary {
	at := slices.IndexFunc(*s, func(f FieldSummary) bool { return f.Field == field })
	if at < 0 {
		at = len(*s)
		*s = append(*s, FieldSummary{Field: field, Causes: map[string]int64{}, Example: example})
	}
	return &(*s)[at]
}

// String is a table of the fields and their causes, then an example: one with no known cause, if there is any.
func (s Summary) String() string {
	if len(s) == 0 {
		return "no mispredictions\n"
	}
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "field\tmispredicted\tcauses")
	for _, f := range s {
		causes := slices.Sorted(maps.Keys(f.Causes))
		slices.SortStableFunc(causes, func(a, b string) int { return cmp.Compare(f.Causes[b], f.Causes[a]) })
		for i, cause := range causes {
			causes[i] = fmt.Sprintf("%s (%d)", cause, f.Causes[cause])
		}
		fmt.Fprintf(table, "%s\t%d\t%s\n", f.Field, f.Count, strings.Join(causes, "; "))
	}
	table.Flush()
	return out.String() + "for example, " + s[max(0, slices.IndexFunc(s, FieldSummary.unexplained))].Example + "\n"
}

// add counts one misprediction.
func (s *Summary) add(m Misprediction) {
	// A server could name any number of systems, and a slice any number of fields.
	const most = 1024
	if len(*s) >= most {
		return
	}
	f := s.entry(m.Field, m.String())
	if m.Cause == CauseUnknown && !f.unexplained() {
		f.Example = m.String()
	}
	f.Count++
	if len(f.Causes) < most {
		f.Causes[m.why()]++
	}
}
