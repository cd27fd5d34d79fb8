package bridge

// Conceal has the agent's Redactor look for a token that this process has not sent itself.
// Of the tokens given under one name, the last few are remembered.
func (o *Opener) Conceal(agent, name, token string) { o.files(agent).tokens.concealer(name)(token) }
