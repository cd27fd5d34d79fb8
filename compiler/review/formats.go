package review

import (
	"encoding/xml"
	"fmt"
	"path/filepath"
	"strings"

	"duduclaw.dev/duduclaw/schema/text"
)

func (o Outcome) failureLines() []string {
	lines := make([]string, len(o.Failures))
	for i, failure := range o.Failures {
		lines[i] = failure.line()
	}
	return lines
}

// Text is the report for people, with or without the tests that passed.
func (r *Report) Text(withPassed bool) string {
	var out strings.Builder
	for _, test := range r.Tests {
		switch title := text.Line(test.Title); {
		case !test.Passed:
			fmt.Fprintf(&out, "FAIL  %s (%s)\n      %s\n", title, text.Line(test.Position.String()), strings.Join(test.failureLines(), "\n      "))
		case withPassed && test.Agents > 1:
			fmt.Fprintf(&out, "ok    %s (%s)\n", title, text.Count(test.Agents, "agent"))
		case withPassed:
			fmt.Fprintf(&out, "ok    %s\n", title)
		}
	}
	if len(r.Tests) == 0 {
		return "The config has no tests.\n"
	}
	return fmt.Sprintf("%s\n%d passed, %d failed.\n", &out, r.Passed, r.Failed)
}

// GitHub is Text, with a workflow command for each failure, which GitHub Actions shows on the test's line.
func (r *Report) GitHub() string {
	data := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	property := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
	var out strings.Builder
	for _, test := range r.Tests {
		if at := test.Position; !test.Passed {
			fmt.Fprintf(&out, "::error file=%s,line=%d,col=%d,title=%s::%s\n", property.Replace(filepath.ToSlash(at.File)), at.Line, at.Column,
				property.Replace(text.Line(test.Title)), data.Replace(strings.Join(test.failureLines(), "\n")))
		}
	}
	return out.String() + r.Text(true)
}

// JUnit is the report in the XML that most CI systems read.
func (r *Report) JUnit() (string, error) {
	type failure struct {
		Message string `xml:"message,attr"`
		Details string `xml:",chardata"`
	}
	type testcase struct {
		Name    string   `xml:"name,attr"`
		Class   string   `xml:"classname,attr"`
		File    string   `xml:"file,attr,omitempty"`
		Line    int      `xml:"line,attr,omitempty"`
		Failure *failure `xml:"failure"`
	}
	type testsuite struct {
		Name     string     `xml:"name,attr"`
		Tests    int        `xml:"tests,attr"`
		Failures int        `xml:"failures,attr"`
		Cases    []testcase `xml:"testcase"`
	}
	type testsuites struct {
		Suite testsuite `xml:"testsuite"`
	}
	suite := testsuite{Name: r.Config, Tests: len(r.Tests), Failures: r.Failed}
	for _, test := range r.Tests {
		c := testcase{Name: test.Title, Class: r.Config, File: test.Position.File, Line: test.Position.Line}
		if lines := test.failureLines(); !test.Passed {
			c.Failure = &failure{lines[0], strings.Join(lines, "\n")}
		}
		suite.Cases = append(suite.Cases, c)
	}
	document, err := xml.MarshalIndent(testsuites{suite}, "", "  ")
	return xml.Header + string(document) + "\n", err
}
