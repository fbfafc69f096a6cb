package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
)

// race holds the samples of one trial. Berth's and the baseline's pair up by repeat.
type race[S any] struct {
	samples map[contender][]S
	// baseline is the better of stock's two profiles.
	baseline contender
}

// runRace tries both of stock's profiles once, and then repeats the one that
// costs less, in turn with Berth.
func runRace[S any](repeats int, cost func(S) float64, measure func(contender) (S, error)) (race[S], error) {
	r := race[S]{samples: map[contender][]S{}}
	field := []contender{stock, batching, berth}
	for repeat := range repeats {
		for _, c := range field {
			sample, err := measure(c)
			if err != nil {
				return r, fmt.Errorf("%s: %w", c, err)
			}
			r.samples[c] = append(r.samples[c], sample)
		}
		if repeat == 0 {
			r.baseline = slices.MinFunc(field[:2], func(a, b contender) int {
				return cmp.Compare(cost(r.samples[a][0]), cost(r.samples[b][0]))
			})
			field = []contender{r.baseline, berth}
		}
	}
	return r, nil
}

// of gives one figure from each of a contender's samples.
func (r race[S]) of(c contender, figure func(S) float64) series { return figures(r.samples[c], figure) }

func figures[S any](samples []S, figure func(S) float64) series {
	var values series
	for _, sample := range samples {
		values = append(values, figure(sample))
	}
	return values
}

// medians gives the cells for stock, stock with batching, and Berth. The
// baseline's is bold.
func (r race[S]) medians(figure func(S) float64) []string {
	var cells []string
	for _, c := range []contender{stock, batching, berth} {
		cell := r.of(c, figure).String()
		if c == r.baseline {
			cell = "**" + cell + "**"
		}
		cells = append(cells, cell)
	}
	return cells
}

// series is one figure over the repeats.
type series []float64

func (s series) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s series) String() string { return round(s.median()) }

// over gives the median ratio of paired figures, with the least and greatest.
func (s series) over(divisors series) string {
	ratios := make(series, len(s))
	for i := range s {
		ratios[i] = s[i] / divisors[i]
	}
	if len(ratios) == 1 {
		return ratios.String() + "x"
	}
	return fmt.Sprintf("%sx (%s–%s)", ratios, round(slices.Min(ratios)), round(slices.Max(ratios)))
}

// round keeps three digits, and never uses an exponent.
func round(value float64) string {
	decimals := 2 - math.Floor(math.Log10(value))
	return strconv.FormatFloat(value, 'f', int(min(max(decimals, 0), 3)), 64)
}
