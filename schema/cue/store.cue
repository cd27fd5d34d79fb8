package schema

#Config: {
	// Where live state is kept. The default is SQLite, in the home.
	store?: #Store
}

// The store keeps live state.
#Store: {
	// The URL of a database on PostgreSQL 14 or later, which several hosts may share.
	postgres?: #Value
}
