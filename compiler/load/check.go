package load

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/lockfile"
	"duduclaw.dev/duduclaw/schema/rawjson"
	"duduclaw.dev/duduclaw/schema/text"
)

// A checker finds what the schema cannot say: "exactly one of", and whatever
// relates two fields. Its checks may also complete the config. They run even
// where a field did not fit the schema, and then see it as unset.
type checker struct {
	dir    string
	config *schema.Config
	lock   *lockfile.File // may be nil

	declared    map[string]map[string]bool // the keys of each top-level struct
	rejected    []Path                     // fields that did not fit
	incomplete  map[string]bool            // those, and all that hold them
	credentials []string                   // written in clear, and so to be masked
	found       Diagnostics
}

func (c *checker) check(evaluated *evaluation, root *shape) {
	c.markIncomplete(evaluated.Broken)
	if !c.decode(c.expandPresets(evaluated.Data), root) {
		return
	}
	c.checkRecipients()
	c.checkSecrets()
	c.checkCredentials()
	c.checkServers()
	c.checkAgents()
	c.checkRules()
	c.checkTests()
	c.checkRemote()
	c.checkAuth()
	c.checkClient()
	c.checkChannel()
	c.checkStore()
	c.checkGateway()
	c.checkRegistry()
	c.checkRedaction()
	c.checkSubscription()
	c.checkAutomation()
}

func (c *checker) decode(data []byte, root *shape) bool {
	c.declared = map[string]map[string]bool{}
	for section := range rawjson.Members(data) {
		names := map[string]bool{}
		for member := range rawjson.Members(section.Value) {
			names[string(member.Name)] = true
		}
		c.declared[string(section.Name)] = names
	}
	conformer := conformer{checker: c, out: make([]byte, 0, len(data))}
	if !conformer.conform(data, root) {
		return false
	}
	err := json.Unmarshal(conformer.out, c.config, json.RejectUnknownMembers(true))
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok && semantic.Err != nil {
		c.reject(slices.Collect(semantic.JSONPointer.Tokens()), semantic.Err.Error())
	} else if err != nil {
		c.reject(nil, err.Error())
	}
	c.markIncomplete(c.rejected)
	return err == nil
}

// markIncomplete replaces the set: what CUE could not evaluate is rejected in its turn.
func (c *checker) markIncomplete(paths []Path) {
	c.incomplete = map[string]bool{}
	for _, path := range paths {
		for length := range len(path) {
			c.incomplete[path[:length+1].String()] = true
		}
	}
}

// reject reports a field that does not fit the schema.
func (c *checker) reject(path Path, message string) {
	c.rejected = append(c.rejected, slices.Clone(path))
	c.errorf(path, "%s", message)
}

// errorf reports a fault, unless the field lost a part that did not fit the
// schema: the fault may well follow from that.
func (c *checker) errorf(path Path, format string, args ...any) {
	c.report(Error, path, format, args...)
}

func (c *checker) warnf(path Path, format string, args ...any) {
	c.report(Warning, path, format, args...)
}

func (c *checker) report(severity Severity, path Path, format string, args ...any) {
	if !c.incomplete[path.String()] {
		c.found = append(c.found, Diagnostic{Severity: severity, Path: slices.Clone(path), Message: fmt.Sprintf(format, args...)})
	}
}

// checkName reports a name that is not a key of a top-level struct, such as "agents".
func (c *checker) checkName(path Path, section, name string) bool {
	if c.declared[section][name] {
		return true
	}
	fix := "; declare it under " + section
	if len(c.found) < maxDiagnostics { // a suggestion costs a pass over all names
		if closest := text.Closest(name, slices.Collect(maps.Keys(c.declared[section]))); closest != "" {
			fix = fmt.Sprintf("; did you mean %q?", closest)
		}
	}
	c.errorf(path, "there is no %s %q%s", strings.TrimSuffix(section, "s"), name, fix)
	return false
}

// expandPath makes a path absolute. The schema does this for every #Path.
func (c *checker) expandPath(at Path, path string) string {
	if rest, ok := strings.CutPrefix(path, "~"); ok {
		user, err := os.UserHomeDir()
		if rest != "" && !os.IsPathSeparator(rest[0]) {
			c.errorf(at, "only ~ and ~/ are expanded; write the path out")
		} else if err != nil {
			c.errorf(at, "cannot expand ~: %v", err)
		}
		path = filepath.Join(user, rest)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(c.dir, path)
}

func count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}

// didYouMean stops suggesting once there is more than can be shown, as each suggestion is a pass over all names.
func (c *checker) didYouMean(name string, candidates iter.Seq[string]) string {
	if len(c.found) >= maxDiagnostics {
		return ""
	}
	return text.DidYouMean(name, slices.Collect(candidates))
}
