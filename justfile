set shell := ["bash", "-euo", "pipefail", "-c"]
set positional-arguments

tools := "source .ci/tools &&"

# List the recipes
default:
    @just --list

# Build bin/duduclaw
build:
    go build -o bin/ ./cli/duduclaw

# Run the tests that need only Go
test *flags:
    go test "$@" ./...

# End-to-end tests start the binary thousands of times, which the detector makes
# slow, so of those it gets the ones in which many things happen at once.
concurrent := "^Test(Gate(Follows|Holds|Withdraws)|ProxyReports|Gateway(Stream|Shares|Follows)|RemoteTransports|ServeFlips|ServeRefreshes|EventsStream|WorkIncident|ConsoleShowsAndDecides)"

# Run the tests under the race detector
race:
    go test -race ./bridge/... ./runtime/... ./schema/... ./compiler/plan ./compiler/secrets
    go test -race ./cli -run '{{ concurrent }}'

# Run go vet and golangci-lint
lint:
    go vet -tags interop,bench,soak,clients ./...
    {{ tools }} golangci-lint run
    {{ tools }} cd testdata/mcpbench && go vet . && golangci-lint run --config .golangci.yml

# Test against independent peers: npm servers, the conformance suite, Chromium, PostgreSQL
interop *flags: (_suite "interop" "./cli/interop" "15m" flags)

# Run the real Claude Code, Codex, Gemini CLI and opencode against a fake model
clients *flags: _install-clients (_suite "clients" "./cli/interop" "30m" flags)

_install-clients:
    {{ tools }} need_npm clients

# Measure speed beside the peers and floors, against the targets
bench *flags: _build-peer (_suite "bench" "./cli/bench" "60m" flags)

_build-peer:
    go build -o bin/ ./cli/bench/sdkrelay

# Run the long tests of crashes and load
soak *flags: (_suite "soak" "./..." "90m" "-run Soak " + flags)

# Build static archives and checksums in dist/, for each OS/ARCH given or for all six
release *targets:
    .ci/release "$@"

_suite tag packages timeout flags: build
    go build -o bin/ ./cli/rig/testserver/testserver
    go build -C testdata/mcpbench -o ../../bin/ .
    {{ tools }} set -f && go test -tags {{ tag }} -count=1 -v -timeout {{ timeout }} {{ packages }} $4
