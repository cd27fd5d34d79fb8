package schema

import (
	"fmt"
	"regexp"
	"strings"
)

// ReadEnvFile reads the NAME=value lines of a .env file. It expands nothing.
func ReadEnvFile(path string) (map[string]string, error) {
	const limit = 1 << 20
	data, err := ReadText(path, limit)
	if err != nil {
		return nil, fmt.Errorf("cannot read env_file: %w", err)
	}
	whole := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)) + "\n"
	line := regexp.MustCompile(`^[ \t]*(?:(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\n]*?)))?(?:(?:^|[ \t]+)#[^\n]*|[ \t]*)\n`)
	escapes := strings.NewReplacer(`\n`, "\n", `\"`, `"`)
	env := map[string]string{}
	for rest := whole; rest != ""; {
		match := line.FindStringSubmatch(rest)
		if match == nil {
			number := strings.Count(whole[:len(whole)-len(rest)], "\n") + 1
			return nil, fmt.Errorf("%s:%d: expected NAME=value or a # comment", path, number)
		}
		if name := match[1]; name != "" {
			env[name] = escapes.Replace(match[2]) + match[3] + match[4]
		}
		rest = rest[len(match[0]):]
	}
	return env, nil
}
