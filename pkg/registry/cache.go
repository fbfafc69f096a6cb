package registry

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/opencontainers/go-digest"
	"k8s.io/klog/v2"
)

// key is a hash, so that the cache holds no credential and nothing whose size a pod author chose.
type key [sha256.Size]byte

func keyOf(ref Reference, identifier string, with credential) key {
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q", canonicalHost(ref.host), ref.path, identifier, with.username, with.password))
}

// record is the outcome of asking for one tag or digest with one credential. It is never changed.
type record struct {
	Answer
	failingSince time.Time
}

// lookupWith answers from the cache where it can. Callers with the same question share one lookup.
func (c *Client) lookupWith(ctx context.Context, at source, with credential, maxAge time.Duration) Answer {
	k := keyOf(at.ref, at.ref.identifier(), with)
	answer, _, _ := c.flights.Do(string(k[:]), func() (any, error) {
		last, _ := c.records.GetIfPresent(k)
		if last != nil && c.isCurrent(last, at.ref, maxAge) {
			return last.Answer, nil
		}
		answer := Answer{Failure: Timeout}
		c.lookups.run(ctx, canonicalHost(at.ref.host), func() {
			next := c.refresh(ctx, at, with, last)
			c.records.Set(k, next)
			answer = next.Answer
		})
		return answer, nil
	})
	return answer.(Answer)
}

func (c *Client) isCurrent(r *record, ref Reference, maxAge time.Duration) bool {
	if r.Failure != "" {
		return c.now().Before(r.RetryAt)
	}
	return ref.digest != "" || c.now().Sub(r.Checked) < maxAge
}

// refresh asks the registry, unless that has asked for a pause.
func (c *Client) refresh(ctx context.Context, at source, with credential, last *record) *record {
	quota := keyOf(Reference{host: at.ref.host}, "", with)
	if pause, ok := c.pauses.GetIfPresent(quota); ok && c.now().Before(pause.until) {
		return c.failed(last, pause, false)
	}
	started := time.Now()
	next, moved, err := c.fetch(ctx, at, with, last)
	lookupDuration.Observe(time.Since(started).Seconds())
	if err == nil {
		return next
	}
	next = c.failed(last, err, moved)
	lookups.WithLabelValues("failed").Inc()
	lookupFailures.WithLabelValues(string(next.Failure)).Inc()
	klog.FromContext(ctx).V(2).Info("Image lookup failed", "image", at.ref, "class", string(next.Failure), "anonymous", with == anonymous)
	if pause, ok := errors.AsType[*retryAfterError](err); ok {
		_, _ = c.pauses.Set(quota, pause)
	}
	if at.mirrorOf != "" && (next.Failure == Timeout || next.Failure == Unreachable) {
		c.deadMirrors.Set(at.ref.host, c.now().Add(deadMirrorPause))
	}
	return next
}

// failed is the record that follows last after an error.
func (c *Client) failed(last *record, err error, moved bool) *record {
	now, class := c.now(), classify(err)
	next := &record{failingSince: now}
	if last != nil && last.Failure != "" {
		next.failingSince = last.failingSince
	}
	if last != nil && class.Transient() && !moved {
		next.Answer = last.Answer
	}
	next.Failure, next.Moved = class, next.Moved || moved
	next.RetryAt = now.Add(Backoff(now.Sub(next.failingSince)))
	if pause, ok := errors.AsType[*retryAfterError](err); ok && pause.until.After(next.RetryAt) {
		next.RetryAt = pause.until
	}
	return next
}

// fetch reads an image. A tag that was asked for before is first checked by HEAD, which Docker Hub
// does not count; moved then reports that the last answer no longer holds.
func (c *Client) fetch(ctx context.Context, at source, with credential, last *record) (next *record, moved bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	checked := c.now()
	repo, err := openRepository(ctx, c.guard, at, with)
	if err != nil {
		return nil, false, err
	}
	if last != nil && at.ref.digest == "" {
		current, err := repo.head(ctx, at.ref.tag)
		if err != nil {
			return nil, false, err
		}
		if known, ok := c.records.GetIfPresent(keyOf(at.ref, current.String(), with)); ok && known.Known() {
			lookups.WithLabelValues("unchanged").Inc()
			return c.confirm(at, with, known.Answer, checked), false, nil
		}
		moved = last.Known() && current != "" && current != last.Digest
	}
	root, err := repo.manifest(ctx, at.ref.identifier())
	if err != nil {
		return nil, moved, err
	}
	set, indexed, err := platformsOf(ctx, repo, root)
	if err != nil {
		return nil, moved, err
	}
	set, _ = c.sets.SetIfAbsent(set.String(), set)
	lookups.WithLabelValues("fetched").Inc()
	return c.confirm(at, with, Answer{Platforms: set, Digest: digest.FromBytes(root), Indexed: indexed}, checked), false, nil
}

// confirm files a good answer under its digest, and returns the record for the tag to share.
func (c *Client) confirm(at source, with credential, answer Answer, checked time.Time) *record {
	answer.Checked = checked
	r := &record{Answer: answer}
	c.records.Set(keyOf(at.ref, answer.Digest.String(), with), r)
	return r
}
