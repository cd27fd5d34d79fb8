package permission

import (
	"slices"
	"strings"
	"unicode/utf8"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
	"duduclaw.dev/duduclaw/schema/text"
)

// compareAgentSettings covers every field of an agent that no verdict depends on.
func compareAgentSettings(before, after schema.Agent) []finding {
	for _, agent := range []*schema.Agent{&before, &after} {
		agent.Servers, agent.ActionRules, agent.DefaultVerdict = nil, nil, ""
	}
	return compareFields("", encode(before), encode(after))
}

// compareSettings covers all of a config that is not an agent's. A server
// counts once it is granted, and tests permit nothing.
func (c *comparison) compareSettings() []finding {
	before, after := *c.before.Config, *c.after.Config
	for _, config := range []*schema.Config{&before, &after} {
		config.Name, config.Agents, config.Servers, config.Guardrails, config.Tests = "", nil, nil, nil, nil
	}
	findings := compareFields("", encode(before), encode(after))
	for name, value := range c.after.Values {
		if old, had := c.before.Values[name]; had && old == "" && value != "" {
			findings = append(findings, finding{Difference{KindSecret, name, "no value", "a value", ""}, true})
		} else if had && old != value {
			findings = append(findings, finding{Difference{KindSecret, name, "one value", "another", "which may reach more"}, true})
		}
	}
	variablesBefore, filesBefore := c.before.Config.CredentialSources()
	variablesAfter, filesAfter := c.after.Config.CredentialSources()
	return slices.Concat(findings, exposed("$", variablesBefore, variablesAfter), exposed("", filesBefore, filesAfter))
}

// exposed finds the sources of credentials that the config no longer names. They may well still hold one.
func exposed(prefix string, before, after schema.Set) (findings []finding) {
	for source := range before {
		if _, withheld := after[source]; !withheld {
			findings = append(findings, finding{Difference{KindSecret, prefix + source, "withheld", "not withheld", "from the clients that duduclaw starts"}, true})
		}
	}
	return findings
}

// compareFields takes any difference for a loosening, so that a field added to
// the schema is covered from the start. The exceptions are in directionOf and isStrictest.
func compareFields(prefix string, before, after []byte) (findings []finding) {
	rawjson.EachDifference(before, after, func(name string, before, after []byte) {
		path := prefix + name
		if entries := directionOf(path); entries != unlisted {
			rawjson.EachDifference(before, after, func(entry string, before, after []byte) {
				// A new entry that is too long for a line goes field by field, so that none is hidden.
				if rawjson.IsObject(after) && (rawjson.IsObject(before) || len(after) > maxShown) {
					findings = append(findings, compareFields(path+"."+entry+".", before, after)...)
					return
				}
				tightened := entries == permits && after == nil || entries == restricts && before == nil
				findings = append(findings, setting(path+"."+entry, before, after, !tightened))
			})
		} else if (before == nil || rawjson.IsObject(before)) && (after == nil || rawjson.IsObject(after)) && len(before)+len(after) > len("{}") {
			findings = append(findings, compareFields(path+".", before, after)...)
		} else {
			findings = append(findings, setting(path, before, after, !isStrictest(path, after)))
		}
	})
	return findings
}

func setting(path string, before, after []byte, loosened bool) finding {
	f := finding{differenceIn(KindSetting, path, before, after), loosened}
	if loosened {
		f.Note = consequenceOf(path, after)
	}
	return f
}

// consequenceOf spells out the loosenings whose reach their field does not show.
func consequenceOf(path string, after []byte) string {
	switch field, name, _ := strings.Cut(path, "."); {
	case field == "delegates_to":
		return "it can hand work to " + name + ", which acts with its own permissions"
	case field == "explore_web":
		return "the explore lane can carry data out"
	case field == "subscriptions" && (rawjson.GetText(after, "lane") == string(policy.Normal) || string(after) == `"normal"`):
		return "its events start runs that can change things"
	case strings.HasPrefix(path, "redact.restore."):
		return "the tool gets redacted text in clear"
	}
	return ""
}

// isStrictest reports whether no other value of a field permits less.
func isStrictest(path string, value []byte) bool {
	const explore = `"` + string(policy.Explore) + `"`
	switch {
	case path == "explore_web":
		return value == nil
	case strings.Count(path, ".") != 2: // deeper down are the names of an event's arguments
		return false
	case policy.Match("subscriptions.*.lane", path):
		return value == nil || string(value) == explore
	case policy.Match("keys.*.lane", path):
		return string(value) == explore
	case policy.Match("automations.*.require_approval", path):
		return value != nil
	}
	return false
}

// A direction says what each entry of a struct does.
type direction int

const (
	unlisted direction = iota
	permits
	restricts
)

func directionOf(path string) direction {
	switch path {
	case "recipients", "secrets", "channels", "skills", "automations", "keys", "subscriptions", "responsibilities", "delegates_to", "redact.restore":
		return permits
	case "redact.profiles", "redact.patterns", "redact.keywords":
		return restricts
	default:
		return unlisted
	}
}

const maxShown = 120

// differenceIn shows two long values from just before where they part.
func differenceIn(kind Kind, subject string, before, after []byte) Difference {
	const context = 30
	shared := 0
	for shared < min(len(before), len(after)) && before[shared] == after[shared] {
		shared++
	}
	if shared <= context || max(len(before), len(after)) <= maxShown {
		return Difference{kind, subject, show(before), show(after), ""}
	}
	for shared -= context; !utf8.RuneStart(before[shared]); {
		shared--
	}
	return Difference{kind, subject, "…" + show(before[shared:]), "…" + show(after[shared:]), ""}
}

func show(value []byte) string {
	switch string(value) {
	case "":
		return none
	case "{}":
		return "declared"
	default:
		return text.Clip(string(value), maxShown)
	}
}
