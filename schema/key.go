package schema

import (
	"time"

	"duduclaw.dev/duduclaw/schema/policy"
)

// A Key admits its holder as an agent, or as a person with a role.
type Key struct {
	Secret  string      `json:"secret"`
	Agent   string      `json:"agent,omitzero"`
	Role    Role        `json:"role,omitzero"`
	Lane    policy.Lane `json:"lane,omitzero"`
	Expires string      `json:"expires,omitzero"`
	Rate    Rate        `json:"rate,omitzero"`
}

// Expiry is the moment from which a key is refused, or the zero time if there
// is none. A date stands for its start in UTC.
func (k Key) Expiry() (time.Time, error) {
	if k.Expires == "" {
		return time.Time{}, nil
	}
	return parseMoment(k.Expires)
}

// Expired reports whether the key is refused at that time. So is one whose expiry cannot be read.
func (k Key) Expired(now time.Time) bool {
	expiry, err := k.Expiry()
	return err != nil || k.Expires != "" && !now.Before(expiry)
}

// A Rate is how much a key may do in a minute. Nil is the default, and 0 is unlimited.
type Rate struct {
	Requests *int `json:"requests,omitzero"`
	Read     *int `json:"read,omitzero"`
	Write    *int `json:"write,omitzero"`
}

// A Role says what a person may do in the console and the admin API.
type Role string

// The roles.
const (
	RoleMember  Role = "member"
	RoleManager Role = "manager"
	RoleAdmin   Role = "admin"
)

// Includes reports whether r may do all that another role may.
func (r Role) Includes(other Role) bool {
	return r == RoleAdmin || r == RoleManager && other != RoleAdmin || r == RoleMember && other == RoleMember
}
