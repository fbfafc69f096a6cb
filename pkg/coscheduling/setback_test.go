package coscheduling

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestBackoff(t *testing.T) {
	tests := map[string]struct {
		first   int32
		waiters int
		want    []int // seconds
	}{
		"doubles to a bound":  {first: 1, waiters: 10, want: []int{1, 2, 4, 8, 8, 8}},
		"a long one stays":    {first: 30, waiters: 10, want: []int{30, 30}},
		"a gang that got far": {first: 1, waiters: 1000, want: []int{1, 2, 4, 8, 16, 20, 20}},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			c, g := &coordinator{}, &gang{profile: &Plugin{args: &Args{PodGroupBackoffSeconds: tt.first}}}
			g.count[waiting] = tt.waiters
			var got []int
			for range tt.want {
				c.rest(g, "did not fit")
				got = append(got, int(g.setback.backoff/time.Second))
			}
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
