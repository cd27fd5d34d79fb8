package schema

// Gateway configures the HTTP endpoint.
type Gateway struct {
	Bind           string   `json:"bind,omitzero"`
	PublicBaseURL  string   `json:"public_base_url,omitzero"`
	AllowedOrigins []string `json:"allowed_origins,omitempty"`
	WebhookRate    *int     `json:"webhook_rate,omitzero"`
	PollFloor      Duration `json:"poll_floor,omitzero"`
}

// A Key admits its holder as an agent, or as a person with a role.
type Key struct {
	Secret string `json:"secret"`
	Agent  string `json:"agent,omitzero"`
	Role   Role   `json:"role,omitzero"`
}

// A Role says what a person may do in the console and the admin API.
type Role string

// The roles.
const (
	RoleMember  Role = "member"
	RoleManager Role = "manager"
	RoleAdmin   Role = "admin"
)
