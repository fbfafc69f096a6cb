package registry

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// limiter bounds concurrent work for each host. It forgets a host that has none, since pod authors
// choose the hosts.
type limiter struct {
	limit int64
	mu    sync.Mutex
	hosts map[string]*slots
}

type slots struct {
	*semaphore.Weighted
	users int
}

func newLimiter(limit int64) *limiter {
	return &limiter{limit: limit, hosts: map[string]*slots{}}
}

// run calls work once the host has a free slot, unless the context ends first.
func (l *limiter) run(ctx context.Context, host string, work func()) {
	s := l.use(host, 1)
	defer l.use(host, -1)
	if s.Acquire(ctx, 1) == nil {
		defer s.Release(1)
		work()
	}
}

func (l *limiter) use(host string, users int) *slots {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.hosts[host]
	if s == nil {
		s = &slots{Weighted: semaphore.NewWeighted(l.limit)}
		l.hosts[host] = s
	}
	if s.users += users; s.users == 0 {
		delete(l.hosts, host)
	}
	return s
}
