package chat

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	listingTimeout = time.Minute // leaves a launcher such as npx time to fetch its server
	maxNameLength  = 64          // of a function, in the API
	separator      = "__"        // which no server's name holds
)

type toolset struct {
	servers     map[string]wire.Peer
	definitions [][]byte
	tools       map[string]string // SERVER__TOOL, by the name that the model sees
}

// listTools leaves out a server that does not answer, so that it takes no other with it.
func listTools(ctx context.Context, servers map[string]wire.Peer, log *slog.Logger) *toolset {
	ctx, cancel := context.WithTimeoutCause(ctx, listingTimeout, errors.New("no answer in time"))
	defer cancel()
	names := slices.Sorted(maps.Keys(servers))
	listings := make([][][]byte, len(names))
	var listing sync.WaitGroup
	for i, name := range names {
		listing.Go(func() {
			err := wire.Initialize(ctx, servers[name])
			if err == nil {
				listings[i], err = wire.ListAll(ctx, servers[name], wire.MethodListTools, "tools", nil)
			}
			if err != nil {
				log.Warn("going on without a server's tools", "server", name, "error", err)
			}
		})
	}
	listing.Wait()
	set := &toolset{servers: servers, tools: make(map[string]string)}
	illegal := regexp.MustCompile(`[^a-zA-Z0-9_-]`)
	for i, server := range names {
		for _, tool := range listings[i] {
			full := server + separator + rawjson.GetText(tool, "name")
			name := illegal.ReplaceAllString(full, "_")
			if name != full || len(name) > maxNameLength {
				digest := sha256.Sum256([]byte(full))
				name = fmt.Sprintf("%.55s_%x", name, digest[:4])
			}
			set.add(name, full, tool)
		}
	}
	return set
}

func (s *toolset) add(name, full string, tool []byte) {
	if _, listed := s.tools[name]; listed {
		return
	}
	parameters := rawjson.Get(tool, "inputSchema")
	if !rawjson.IsObject(parameters) {
		parameters = []byte(`{"type":"object"}`)
	}
	if rawjson.Get(parameters, "properties") == nil { // which OpenAI insists on
		parameters = rawjson.Set(parameters, []byte("{}"), "properties")
	}
	s.tools[name] = full
	s.definitions = append(s.definitions, fmt.Appendf(nil, `{"type":"function","function":{"name":%s,"description":%s,"parameters":%s}}`,
		rawjson.Quote(name), rawjson.Quote(rawjson.GetText(tool, "description")), parameters))
}

// call gives what the model is told. A tool that was not listed goes to the gate too, which says why.
func (s *toolset) call(ctx context.Context, function []byte) string {
	name := rawjson.GetText(function, "name")
	server, tool, _ := strings.Cut(cmp.Or(s.tools[name], name), separator)
	if s.servers[server] == nil {
		return fmt.Sprintf("Error: there is no tool %q", name)
	}
	arguments := rawjson.Get(function, "arguments")
	if !rawjson.IsObject(arguments) {
		arguments = []byte(cmp.Or(strings.TrimSpace(rawjson.GetText(arguments)), "{}"))
	}
	if !rawjson.IsObject(arguments) || !jsontext.Value(arguments).IsValid() {
		return "Error: the arguments must be one JSON object with no repeated name"
	}
	result, err := wire.Call(ctx, s.servers[server], wire.MethodCallTool, fmt.Appendf(nil, `{"name":%s,"arguments":%s}`, rawjson.Quote(tool), wire.OnOneLine(arguments)))
	if err != nil {
		return "Error: " + err.Error()
	}
	var pieces []string
	for item := range rawjson.Elements(rawjson.Get(result, "content")) {
		piece, isText := rawjson.Text(rawjson.Get(item, "text"))
		if !isText {
			piece = cmp.Or(rawjson.GetText(item, "resource", "text"), fmt.Sprintf("[%s %s]", rawjson.GetText(item, "type"), rawjson.GetText(item, "uri")))
		}
		pieces = append(pieces, piece)
	}
	told := cmp.Or(strings.Join(pieces, "\n"), string(rawjson.Get(result, "structuredContent")))
	if rawjson.IsTrue(result, "isError") {
		return "Error: " + told
	}
	return told
}
