package credential

import (
	"strings"
	"testing"
)

func TestFind(t *testing.T) {
	finder := NewFinder()
	for _, c := range [][2]string{ // the credential is «marked»
		{"API_KEY", "«hunter2»"}, {"clientSecret", "«x y»"}, {"PGPASSWORD", "«pw1»"}, {"--token", "«abc»"}, {"X-Auth", "«abc»"},
		{"DB", "postgres://me:«p@ss»@db:5432/app"}, {"DB", "root:«pw»@tcp(db)/app"}, {"DB", "Server=db;Password=«a b;User=x»"},
		{"", "https://x.example/mcp?apiKey=«abc»&profile=me"}, {"", "https://x.example/s/«Zm9vYmFyOmJhejEyMzQ1Ng==»/mcp"},
		{"", "--api-key=«abc»"}, {"", "serve --password «abc»"}, {"HEADERS", `{"Authorization": "Bearer «abc»", "V": "1"}`},
		{"", `export A_TOKEN='«a b»' && run`}, {"", `$env:API_KEY="«a\"b»"; run`}, {"", `PASS=«'a'b c»`}, {"", `"{\"apiKey\":\"«abc»\"}"`},
		{"", "git+https://«abc»@git.example/r.git"}, {"", "https://x.example/s/«aGVsbG8tdw==»/mcp"}, {"-p", "«hunter2»"}, {"--user", "me:«hunter2»"},
		{"-p", "8080:80"}, {"-p", "mcp-remote@0.1.2"}, {"-p", "3.12"}, {"-t", "stdio"}, {"-t", "k8s:latest"}, {"--user", "1000:1000"}, {"-u", "user1"},
		{"-p", "«swordfish»"}, {"-p", "«Admin@2024»"}, {"-p", "«ab/cd»"}, {"-p", "«123456»"}, {"-a", "«swordfish»"}, {"-u", "me:«swordfish»"},
		{"-p", "-p«swordfish»"}, {"", "mysql -p«swordfish» app"}, {"", "-p=«swordfish»"}, {"", "mysql -h db -p «swordfish» app"}, {"", "curl -u 'me:«sword fish»' x"},
		{"", "/usr/bin/serve --password «abc»"}, {"DB", "me:«swordfish»@db/app"}, {"PASSWORD", "«123»"}, {"PASSWORD", "«/secret»"}, {"TOKEN", "«!@#$%^»"},
		{"AWS_SECRET", "«/a/Xy3k9Qm2Lp7Zt4Wn8Rb»"}, {"DBPASS", "«abc»"}, {"ACCESSKEY", "«abc»"}, {"MNEMONIC", "«a b c»"}, {"WALLET_PIN", "«1234»"},
		{"", "serve -port=80 -profile x -p8080"}, {"", "-postgres.example.com"}, {"-t", "30000"}, {"-p", "production"}, {"-s", "server.py"}, {"-w", "/srv"}, {"-u", "https://x.example"},
		{"", "serve -p 8080 -t sse -a -v"}, {"PROXY_BYPASS", "corp"}, {"ASK_PASSWORD", "false"},
		{"X", "«ghp_abcDEF123»"}, {"X", "«PMAK-abc.def»"}, {"X", "«0123abcd4567ef890123abcd»"}, {"X", "Bearer «abc»"},
		{"MODEL", "claude-3-5-sonnet-20241022"}, {"X-Team", "blue"}, {"MAX_TOKENS", "4096"}, {"AUTH_MODE", "device"}, {"USE_AUTH", "true"},
		{"GOOGLE_APPLICATION_CREDENTIALS", "/home/me/key.json"}, {"TOKEN_URL", "https://auth.example.com/token"}, {"KEYBOARD", "dvorak"},
		{"", "@modelcontextprotocol/server-filesystem@2026.8.31"}, {"", "mysql://$USER@db.example.com/notes"}, {"", `C:\Users\Fake User\Documents`},
		{"", "ghcr.io/a/b@sha256:0123abcd4567ef890123abcd"}, {"", "HUB_MODE=readonly"}, {"", "https://app.example.com:8443"},
	} {
		value := strings.NewReplacer("«", "", "»", "").Replace(c[1])
		got := value
		if span := finder.Find(c[0], value); span.Found() {
			got = value[:span.Start] + "«" + value[span.Start:span.End] + "»" + value[span.End:]
		}
		if got != c[1] {
			t.Errorf("%s: got %s, want %s", c[0], got, c[1])
		}
	}
}

func FuzzFind(f *testing.F) {
	f.Add("-u", "me:pw")
	f.Add("", `sh -c "db -p 'a b' --token=\"c\"" https://u:p@h/?key=d&e`)
	finder := NewFinder()
	f.Fuzz(func(t *testing.T, name, value string) {
		if span := finder.Find(name, value); span.Start < 0 || span.End > len(value) {
			t.Fatalf("%v is outside %q", span, value)
		}
		if line := value + " --password swordfish"; finder.Find(name, line).End != len(line) {
			t.Fatalf("the password in %q is missed", line)
		}
	})
}
