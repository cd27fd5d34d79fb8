// Package interop tests the built binary against independent peers. Run it with `just interop`.
package interop
