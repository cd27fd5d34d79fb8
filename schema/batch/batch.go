// Package batch starts the batch files that stand for programs on Windows, such
// as npx.cmd. They run in cmd.exe, which reads a command line by its own rules:
// quoted as for any other program, an & in an argument would start a command.
package batch

import (
	"errors"
	"path/filepath"
	"strings"
)

// Is reports whether a program is a batch file.
func Is(program string) bool {
	extension := strings.ToLower(filepath.Ext(strings.TrimRight(program, ". "))) // which Windows ignores at the end
	return extension == ".cmd" || extension == ".bat"
}

// CommandLine is the line on which cmd.exe runs a batch file with just those arguments.
func CommandLine(file string, args []string) (string, error) {
	words := []string{quote(file)}
	for _, arg := range args {
		if strings.ContainsAny(arg, "\r\n\x00") {
			return "", errors.New("an argument has a line break, which a batch file cannot be given; pass that value in env")
		}
		if arg == "" || strings.ContainsFunc(arg, isSpecial) {
			arg = quote(arg)
		}
		words = append(words, arg)
	}
	// No start-up commands and no !NAME!; /s takes off just the outer quotes.
	return `cmd.exe /d /e:on /v:off /s /c "` + strings.Join(words, " ") + `"`, nil
}

func isSpecial(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(`-_.:/\@+`, r)
}

// quote satisfies both cmd.exe and the program to which the file passes the word on.
func quote(word string) string {
	var quoted strings.Builder
	backslashes := 0
	for _, r := range word {
		switch r {
		case '"': // doubled, as to cmd.exe a \" would end the quotes
			quoted.WriteString(strings.Repeat(`\`, backslashes) + `""`)
		case '%': // which has no escape, but names no variable if an empty expansion follows
			quoted.WriteString("%%cd:~,%")
		default:
			quoted.WriteRune(r)
		}
		if backslashes++; r != '\\' {
			backslashes = 0
		}
	}
	return `"` + quoted.String() + strings.Repeat(`\`, backslashes) + `"`
}
