package stdio

import "testing"

func TestArgumentsOfABatchFileStayText(t *testing.T) {
	const program = `C:\Program Files\nodejs\npx.CMD`
	if !isBatchFile(program) || !isBatchFile("run.bat. ") || isBatchFile(`C:\x.cmd\node.exe`) {
		t.Error("batch files are not told from programs")
	}
	got, err := batchCommandLine(program, []string{"-y", `C:\My Docs\`, "a&b|c", `\"&calc`, "%PATH%", ""})
	want := `cmd.exe /e:ON /v:OFF /d /s /c ""C:\Program Files\nodejs\npx.CMD" "-y" "C:\My Docs\\" "a&b|c" "\\""&calc" "%%cd:~,%PATH%%cd:~,%" """`
	if got != want || err != nil {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
	if line, err := batchCommandLine(program, []string{"a\ncalc"}); err == nil {
		t.Errorf("a line break passed in %q", line)
	}
}
