package gateway

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
)

// The headers, spelled as net/http keeps them.
const (
	headerVersion      = "X-Duduclaw-Version"
	headerCapabilities = "X-Duduclaw-Capabilities"
	headerMissing      = "X-Duduclaw-Missing-Capabilities"
)

// What the HTTP API offers. These are versions of its contract and not of the build.
const (
	apiVersion      = "1.2"
	apiCapabilities = "memory/3,audit/2,governance/1,mcp/2,skill/1,wiki/1"
)

type shortfall struct {
	Capability string `json:"capability"`
	Required   int    `json:"required_version"`
	Server     *int   `json:"server_version"`
}

// negotiate states what the API offers, and refuses a request that needs more.
func negotiate(w http.ResponseWriter, r *http.Request) (met bool) {
	header := w.Header()
	header[headerVersion], header[headerCapabilities] = []string{apiVersion}, []string{apiCapabilities}
	required := r.Header[headerCapabilities]
	if required == nil {
		return true
	}
	var unmet []string
	missing := []shortfall{}
	message := "the gateway lacks capabilities that the request needs"
	for item := range strings.SplitSeq(strings.Join(required, ","), ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		name, version, ok := parseCapability(item)
		if !ok {
			message, unmet = `x-duduclaw-capabilities is malformed; write it like "memory/3,mcp/2"`, append(unmet, item)
		} else if offered := offeredVersion(name); offered == nil || *offered < version {
			missing, unmet = append(missing, shortfall{name, version, offered}), append(unmet, item)
		}
	}
	if unmet == nil {
		return true
	}
	header.Set(headerMissing, strings.Join(unmet, ","))
	body, _ := json.Marshal(map[string]any{"error": "capability_mismatch", "message": message, "missing": missing}, json.Deterministic(true)) // the names are ASCII
	writeJSON(w, http.StatusUnprocessableEntity, body)
	return false
}

func parseCapability(item string) (name string, version int, ok bool) {
	name, number, _ := strings.Cut(item, "/")
	version, err := strconv.Atoi(number)
	return name, version, err == nil && version >= 0 && name != "" && !strings.ContainsFunc(name, isNotNameRune)
}

func offeredVersion(capability string) *int {
	for item := range strings.SplitSeq(apiCapabilities, ",") {
		if name, version, _ := parseCapability(item); name == capability {
			return &version
		}
	}
	return nil
}
