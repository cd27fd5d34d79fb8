package metrics

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// Labels are a series' labels as they are written, without the braces.
type labels string

// label takes names and values in turn.
func label(pairs ...string) labels {
	var written []string
	for pair := range slices.Chunk(pairs, 2) {
		value := strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(pair[1], `\`, `\\`), `"`, `\"`), "\n", `\n`)
		written = append(written, pair[0]+`="`+value+`"`)
	}
	return labels(strings.Join(written, ","))
}

// A page is Prometheus's text format.
type page struct{ bytes.Buffer }

func (p *page) family(name, kind, help string, series map[labels]int64) {
	fmt.Fprintf(p, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
	for _, l := range slices.Sorted(maps.Keys(series)) {
		p.sample(name, l, series[l])
	}
}

func (p *page) sample(name string, l labels, value any) {
	if l != "" {
		l = "{" + l + "}"
	}
	fmt.Fprintf(p, "%s%s %v\n", name, l, value)
}

// A histogram counts durations by server.
type histogram struct {
	bounds []float64 // in seconds

	mu      sync.Mutex
	servers map[string]*tally
}

type tally struct {
	buckets []int64 // one more than the bounds
	sum     float64
}

func newHistogram(bounds ...float64) *histogram {
	return &histogram{bounds: bounds, servers: map[string]*tally{}}
}

func (h *histogram) observe(server string, took time.Duration) {
	bucket, _ := slices.BinarySearch(h.bounds, took.Seconds())
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.servers[server]
	if t == nil {
		t = &tally{buckets: make([]int64, len(h.bounds)+1)}
		h.servers[server] = t
	}
	t.buckets[bucket]++
	t.sum += took.Seconds()
}

func (p *page) histogram(name, help string, h *histogram) {
	p.family(name, "histogram", help, nil)
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, server := range slices.Sorted(maps.Keys(h.servers)) {
		var count int64
		for i, more := range h.servers[server].buckets {
			bound := "+Inf"
			if count += more; i < len(h.bounds) {
				bound = fmt.Sprint(h.bounds[i])
			}
			p.sample(name+"_bucket", label("server", server, "le", bound), count)
		}
		p.sample(name+"_sum", label("server", server), h.servers[server].sum)
		p.sample(name+"_count", label("server", server), count)
	}
}
