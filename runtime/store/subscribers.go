package store

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"time"
)

// A Subscriber is a running replica, with the subscriptions that it declares.
type Subscriber struct {
	Replica  string
	Declares map[string]Subscription // by digest
	Claims   []string                // its other live resources, each named without a space
	// Runs reports whether an agent is this replica's concern. One that runs
	// other agents must not remove a subscription whose own host is restarting.
	Runs func(agent string) bool
	// IsDead, if set, judges each other replica by its last beat, which is by that replica's own clock.
	IsDead func(replica string, beat time.Time) bool
}

// A Lease says who drives a subscription.
type Lease struct {
	ID, Digest  string
	Agent, Name string
	Driver      string // a replica, or empty
	Nudges      int64
}

// Leases lists one for each live subscription.
func (s *Store) Leases(ctx context.Context) ([]Lease, error) { return readLeases(ctx, s) }

func readLeases(ctx context.Context, q querier) ([]Lease, error) {
	fields := func(l *Lease) []any { return []any{&l.ID, &l.Digest, &l.Agent, &l.Name, &l.Driver, &l.Nudges} }
	return queryAll(ctx, q, fields, `SELECT id, digest, agent, name, driver, nudges FROM subscriptions`)
}

// Attend records that a replica is alive, and settles who does what. It creates
// what the replica declares, gives it those of them that nobody drives, and
// removes what no running replica declares.
func (s *Store) Attend(ctx context.Context, me Subscriber) (leases []Lease, removed []Subscription, err error) {
	err = s.Transact(ctx, func(tx *Tx) error {
		declared, err := tx.callRoll(ctx, me)
		if err != nil {
			return err
		}
		existing, err := readLeases(ctx, tx)
		if err != nil {
			return err
		}
		missing := maps.Clone(me.Declares)
		for _, lease := range existing {
			delete(missing, lease.Digest)
			if len(declared[lease.Digest]) == 0 && me.Runs(lease.Agent) {
				sub, err := queryOne(ctx, tx, s.subscriptionFields, `DELETE FROM subscriptions WHERE id = $1 RETURNING id, agent, name, position, NULL, record`, lease.ID)
				if removed = append(removed, sub); err != nil {
					return err
				}
			} else if err := tx.settleDriver(ctx, &lease, declared[lease.Digest], me.Replica); err != nil {
				return err
			} else {
				leases = append(leases, lease)
			}
		}
		for digest, sub := range missing {
			lease := Lease{ID: strings.ToLower(rand.Text()), Digest: digest, Agent: sub.Agent, Name: sub.Name, Driver: me.Replica}
			if _, err := tx.execOften(ctx, `INSERT INTO subscriptions (id, digest, agent, name, driver, record) VALUES ($1, $2, $3, $4, $5, $6)`,
				lease.ID, digest, sub.Agent, sub.Name, me.Replica, recordColumn{&sub.SubscriptionRecord}); err != nil {
				return err
			}
			leases = append(leases, lease)
		}
		return nil
	})
	return leases, removed, err
}

// callRoll returns, by digest, the running replicas that declare it.
func (tx *Tx) callRoll(ctx context.Context, me Subscriber) (map[string][]string, error) {
	if err := tx.Serialize(ctx, "subscriptions"); err != nil {
		return nil, err
	}
	if _, err := tx.exec(ctx, `
		INSERT INTO subscribers VALUES ($1, $2, $3)
		ON CONFLICT (replica) DO UPDATE SET seen_at = excluded.seen_at, declares = excluded.declares`,
		me.Replica, micros(time.Now()), strings.Join(append(slices.Sorted(maps.Keys(me.Declares)), me.Claims...), " ")); err != nil {
		return nil, err
	}
	type row struct {
		replica, declares string
		beat              time.Time
	}
	rows, err := queryAll(ctx, tx, func(r *row) []any { return []any{&r.replica, &r.declares, (*micros)(&r.beat)} }, `SELECT replica, declares, seen_at FROM subscribers`)
	declared := make(map[string][]string, len(me.Declares))
	for _, r := range rows {
		if r.replica != me.Replica && me.IsDead != nil && me.IsDead(r.replica, r.beat) {
			if _, err := tx.exec(ctx, `DELETE FROM subscribers WHERE replica = $1`, r.replica); err != nil {
				return nil, err
			}
			continue
		}
		for digest := range strings.FieldsSeq(r.declares) {
			declared[digest] = append(declared[digest], r.replica)
		}
	}
	return declared, err
}

// settleDriver gives me a subscription that I declare, if its driver is dead or no longer declares it.
func (tx *Tx) settleDriver(ctx context.Context, lease *Lease, declarers []string, me string) error {
	if slices.Contains(declarers, lease.Driver) || !slices.Contains(declarers, me) {
		return nil
	}
	lease.Driver = me
	_, err := tx.execOften(ctx, `UPDATE subscriptions SET driver = $1 WHERE id = $2`, me, lease.ID)
	return err
}

// Claimed reports whether a replica other than me, and seen since then, has that among its Claims.
func (s *Store) Claimed(ctx context.Context, claim, me string, since time.Time) (bool, error) {
	others, err := queryAll(ctx, s, column[string], `SELECT declares FROM subscribers WHERE replica <> $1 AND seen_at >= $2`, me, micros(since))
	return slices.ContainsFunc(others, func(declares string) bool { return strings.Contains(" "+declares+" ", " "+claim+" ") }), err
}

// Leave hands a replica's subscriptions over at once. It removes none.
func (s *Store) Leave(ctx context.Context, replica string) error {
	return s.Transact(ctx, func(tx *Tx) error {
		tx.Notify(TopicSubscriptions)
		_, err := tx.exec(ctx, `DELETE FROM subscribers WHERE replica = $1`, replica)
		return err
	})
}
