package launch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/compiler/clients"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/batch"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// stopDelay is how long a client has to exit once it is asked to.
const stopDelay = 5 * time.Second

// A client is the start of a third party's program, which its runtime's recipe fills in.
type client struct {
	Run
	settings schema.Client
	files    clients.Client
	wanted   clients.Wanted // the entries as apply writes them
	servers  []string
	private  []string // the paths that hold keys and state
	scratch  string   // holds the files of this launch

	program, dir string
	args, env    []string
	dropped      []string // others' entries that this launch leaves out or overrides
}

// Program is the command of a runtime's client, or "" if there is none to start.
func Program(runtime schema.Runtime) string {
	switch runtime = runtime.OrDefault(); runtime {
	case schema.RuntimeOpenAICompat, schema.RuntimeClaudeDesktop:
		return ""
	case schema.RuntimeAntigravity:
		return "agy"
	case schema.RuntimeCursor:
		return "cursor-agent"
	case schema.RuntimeVSCode:
		return "code"
	default:
		return string(runtime)
	}
}

func (r Run) prepare(ctx context.Context, applied *home.Applied) (c *client, err error) {
	agent, host := applied.Config.Agents[r.Agent], clients.Host{Binary: applied.Binary, Home: r.Opener.Home.Dir()}
	c = &client{
		Run: r, settings: agent.Client, files: clients.For(agent.Runtime), servers: slices.Sorted(maps.Keys(agent.Servers)),
		wanted: clients.Wanted{Host: host, Launches: host.Launches(&applied.Config, r.Agent)},
	}
	runtime := agent.Runtime.OrDefault()
	if Program(runtime) == "" {
		return c, fmt.Errorf("duduclaw cannot start %s; open it yourself, as apply has written its entries", runtime)
	} else if c.program, err = exec.LookPath(Program(runtime)); err != nil {
		return c, fmt.Errorf("%q is not on PATH; install it, or change the agent's runtime", Program(runtime))
	} else if _, err = exec.LookPath(host.Binary); err != nil {
		return c, fmt.Errorf(`the entries name %s, which cannot be run; run "duduclaw apply"`, host.Binary)
	}
	if c.dir, err = filepath.Abs(agent.Workspace); err == nil {
		_, err = os.Stat(c.dir)
	}
	if err != nil {
		return c, fmt.Errorf(`cannot use the workspace: %w; run "duduclaw apply"`, err)
	}
	// Clients look for settings in each directory above their own, so the shared temporary one will not do.
	if c.scratch, err = os.MkdirTemp(host.Home, "run-"); err != nil {
		return c, err
	}
	variables, files := applied.Config.CredentialSources()
	c.env, c.private = environmentWithout(variables), privatePaths(host.Home, &applied.Config, files)
	c.env = append(c.env, home.EnvHome+"="+host.Home, home.EnvAgentID+"="+r.Agent, home.EnvLane+"="+string(r.Lane))
	switch runtime {
	case schema.RuntimeClaude:
		return c, c.claude()
	case schema.RuntimeCodex:
		return c, c.codex(ctx)
	case schema.RuntimeGemini:
		return c, c.gemini()
	case schema.RuntimeOpencode:
		return c, c.opencode(ctx)
	default:
		return c, c.fromFiles()
	}
}

func (c *client) exploring() bool    { return c.Lane == policy.Explore }
func (c *client) headless() bool     { return c.Prompt != "" }
func (c *client) add(args ...string) { c.args = append(c.args, args...) }

// entries gives a JSON object of this launch's entries, each with the members of extra.
func (c *client) entries(extra string) ([]byte, error) {
	entries := []byte("{}")
	for _, name := range c.servers {
		launch := c.wanted.Launches[name]
		launch.Args = slices.Concat(launch.Args, []string{"--lane", string(c.Lane)})
		entry, err := c.files.Verbatim().Entry(launch)
		if err != nil {
			return nil, err
		}
		for member := range rawjson.Members([]byte(extra)) {
			entry = rawjson.Set(entry, member.Value, string(member.Name))
		}
		entries = rawjson.Set(entries, entry, name)
	}
	return entries, nil
}

// noteForeign names, for the record, the entries of files that the launch ignores whatever they hold.
func (c *client) noteForeign() {
	for _, place := range c.files.Places(c.dir) {
		found, _ := place.Survey(c.wanted)
		c.dropped = append(c.dropped, found.Foreign...)
	}
}

func (c *client) command(ctx context.Context, args ...string) (*exec.Cmd, error) {
	cmd := exec.CommandContext(ctx, c.program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = c.dir, slices.Concat(c.env, []string{"PWD=" + c.dir}), stopDelay
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd, batch.Wrap(cmd) // npm installs clients as batch files on Windows
}

// ask has the client print its settings, since only it knows all the places that
// it reads. JSON of another kind is an error, or it would pass for "no servers".
func (c *client) ask(ctx context.Context, kind jsontext.Kind, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd, err := c.command(ctx, args...)
	if err != nil {
		return nil, err
	}
	answer, err := cmd.Output()
	if err == nil && (!jsontext.Value(answer).IsValid() || jsontext.Value(answer).Kind() != kind) {
		err = errors.New("its answer is not in the known format")
	}
	if err != nil { // not its stderr, which may quote a credential, nor its status, which is not that of the run
		return nil, fmt.Errorf(`cannot list the client's own servers (%s); run "%s %s %s" to see why`, err.Error(), filepath.Base(c.program), args[0], args[1])
	}
	return bytes.TrimSpace(answer), nil
}

func (c *client) run(ctx context.Context) error {
	cmd, err := c.command(ctx, c.args...)
	if err != nil {
		return err
	}
	if cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Stdin, c.Stdout, c.Stderr; c.headless() {
		cmd.Stdin = strings.NewReader(c.Prompt)
	}
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%s: %w", filepath.Base(c.program), err)
	}
	return nil
}

func (c *client) cleanUp() {
	_ = os.RemoveAll(c.scratch) // it holds no secret, and "" is no error
}
