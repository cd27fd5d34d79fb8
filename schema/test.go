package schema

// A Test asserts what the policy does.
type Test struct{}
