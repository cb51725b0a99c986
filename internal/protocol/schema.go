package protocol

import (
	"fmt"
	"strings"
)

// SchemaEntry is one thing about a game that both sides must agree on. docs/protocol.md calls it a fact.
type SchemaEntry struct{ Subject, Value string }

// Differences says how two games differ, or returns "" if they do not. ourName and theirName are for the text.
func Differences(ours, theirs []SchemaEntry, ourName, theirName string) string {
	const mostShown = 4
	var found []string
	// missingFields starts the subjects of the fields of the last missing type, which need no mention of their own.
	missingFields := ""
	report := func(from, in []SchemaEntry, fromName string, compareValues bool) {
		values := make(map[string]string, len(in))
		for _, entry := range in {
			values[entry.Subject] = entry.Value
		}
		for _, entry := range from {
			value, present := values[entry.Subject]
			switch {
			case !present && (missingFields == "" || !strings.HasPrefix(entry.Subject, missingFields)):
				missingFields = entry.Subject + " field"
				found = append(found, fmt.Sprintf("%s (%s) is only on %s", entry.Subject, entry.Value, fromName))
			case present && compareValues && value != entry.Value:
				found = append(found, fmt.Sprintf("%s is %s on %s, but %s on %s", entry.Subject, entry.Value, ourName, value, theirName))
			}
		}
	}
	report(ours, theirs, ourName, true)
	report(theirs, ours, theirName, false)
	if len(found) > mostShown {
		found = append(found[:mostShown], fmt.Sprintf("and %d more", len(found)-mostShown))
	}
	return strings.Join(found, "; ")
}
