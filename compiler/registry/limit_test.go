package registry

import (
	"fmt"
	"strings"
	"testing"
)

func TestSettingsAreBounded(t *testing.T) {
	variables := make([]string, 501)
	for i := range variables {
		variables[i] = fmt.Sprintf(`{"name":"V%d","isRequired":true}`, i)
	}
	if got := install(packaged("npm", `,"environmentVariables":[`+strings.Join(variables, ",")+`]`), Answers{}); !strings.Contains(got, "over 500 settings") {
		t.Errorf("got %.300s", got)
	}
}
