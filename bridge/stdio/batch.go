package stdio

import (
	"errors"
	"path/filepath"
	"regexp"
	"strings"
)

// isBatchFile reports whether Windows runs a program through cmd.exe, as it does npx.
func isBatchFile(program string) bool {
	extension := filepath.Ext(strings.TrimRight(program, ". ")) // which Windows ignores
	return strings.EqualFold(extension, ".cmd") || strings.EqualFold(extension, ".bat")
}

// batchCommandLine has cmd.exe run a batch file with arguments that stay text.
// Quoted as for any other program, an "&" or a "%" in one would be obeyed.
func batchCommandLine(program string, args []string) (string, error) {
	backslashesBeforeQuote := regexp.MustCompile(`(\\+)("|$)`)
	// A "%" cannot be escaped, but an empty part of a variable keeps it from opening one.
	escape := strings.NewReplacer(`"`, `""`, "%", "%%cd:~,%")
	words := []string{`"` + escape.Replace(program) + `"`}
	for _, arg := range args {
		if strings.ContainsAny(arg, "\r\n") {
			return "", errors.New("a batch file cannot take an argument of several lines; name the program that it starts instead")
		}
		words = append(words, `"`+escape.Replace(backslashesBeforeQuote.ReplaceAllString(arg, "$1$1$2"))+`"`)
	}
	return `cmd.exe /e:ON /v:OFF /d /s /c "` + strings.Join(words, " ") + `"`, nil
}
