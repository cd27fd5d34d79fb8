// Package gate stands between a client and one server, and enforces an agent's policy.
package gate
