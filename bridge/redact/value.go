package redact

// Value returns JSON that is data throughout, such as an event's, with every
// match replaced. On an error, it must be withheld.
func (r *Redactor) Value(value []byte, scope Scope) ([]byte, error) {
	pass := &pass{Redactor: r}
	if scope == Content {
		pass.detectors = r.detectors
	}
	if pass.detectors == nil && !r.secrets.mayOccurIn(value) {
		return value, nil
	}
	asData := []string{"params", "data"}
	redacted, _, err := rewriteJSON(value, func(_ []string, text string, isName bool) (string, bool) {
		return pass.visit(asData, text, isName)
	})
	if err == nil {
		err = r.keep(pass.originals)
	}
	if err != nil {
		return nil, err
	}
	return redacted, nil
}
