package gate

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/archenet/archenet/transport/internal/pasted"
)

// Origins are the sites besides a listener's own whose pages may connect.
type Origins struct{ patterns []string }

// ParseOrigins reads patterns for path.Match, such as "*.example.com" or "https://example.com".
// Its error follows the field's name: "Config.Origins has ...".
func ParseOrigins(patterns []string) (Origins, error) {
	var o Origins
	for _, pattern := range patterns {
		// An address bar adds a slash that no origin has.
		cleaned := strings.ToLower(strings.TrimSuffix(pasted.Trim(pattern), "/"))
		if _, err := path.Match(cleaned, ""); err != nil {
			return Origins{}, fmt.Errorf(`has %q, which is not a pattern for path.Match: write it like "*.example.com"`, pattern)
		}
		if cleaned != "" {
			o.patterns = append(o.patterns, cleaned)
		}
	}
	return o, nil
}

// Allow reports whether a request for host with this Origin header may connect. One with none is not from a page, and may.
func (o Origins) Allow(origin, host string) bool {
	if origin == "" {
		return true
	}
	page, err := url.Parse(strings.ToLower(origin))
	if err != nil {
		return false
	}
	return page.Host != "" && strings.EqualFold(page.Host, host) || slices.ContainsFunc(o.patterns, func(pattern string) bool {
		site := page.Host
		if strings.Contains(pattern, "://") {
			site = page.Scheme + "://" + page.Host
		}
		matches, _ := path.Match(pattern, site) // ParseOrigins has checked the pattern
		return matches
	})
}
