package oauth

import (
	"slices"

	"duduclaw.dev/duduclaw/schema"
)

const (
	offlineAccess = "offline_access"
	// maxScopes bounds what a server can make us store and ask for.
	maxScopes = 256
)

// chooseScopes invents none. Declared scopes are all that is ever asked for;
// otherwise it is the earlier and the challenged ones, else those that the
// server publishes.
func (s *Source) chooseScopes(earlier, challenged []string, found *discovery) []string {
	scopes := s.settings.Scopes
	if scopes == nil {
		scopes = union(without(earlier, []string{offlineAccess}), challenged)
		if len(scopes) == 0 {
			scopes = union(found.resource.Scopes)
		}
	}
	// Alone, it would take the place of the provider's default scopes.
	offline := len(scopes) > 0 && s.settings.Grant != schema.GrantClient && slices.Contains(found.provider.Scopes, offlineAccess)
	if s.settings.OfflineAccess != nil {
		offline = *s.settings.OfflineAccess
	}
	if offline {
		return union(scopes, []string{offlineAccess})
	}
	return scopes
}

// union keeps the order in which scopes first appear.
func union(lists ...[]string) []string {
	var all []string
	for _, scope := range slices.Concat(lists...) {
		if len(all) < maxScopes && !slices.Contains(all, scope) {
			all = append(all, scope)
		}
	}
	return all
}

func without(scopes, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(scopes), func(scope string) bool { return slices.Contains(unwanted, scope) })
}
