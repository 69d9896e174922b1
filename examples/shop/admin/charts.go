package admin

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/purlin/purlin/examples/shop/internal/meter"
)

const colours = 5 // that office.css has

var chartsPage = newPage[chartsView]("charts.html")

type chartsView struct {
	Charts           []chart
	Instances, Slots int
	Step, Span       time.Duration
}

// chart is a block's events as stacked bars. A slot is one unit wide, and an event one high.
type chart struct {
	Block  string
	Layers []layer
	Peak   int64
}

func (c chart) PeakRate() float64 { return float64(c.Peak) / meter.Step.Seconds() }

type layer struct {
	meter.Kind
	*meter.Series
	Colour, Path string
}

func (l layer) MeanMillis() float64 { return l.Took.Seconds() * 1000 / float64(l.Total) }

// ChartsPage draws the blocks' latest events.
func (s *Service) ChartsPage(w http.ResponseWriter, r *http.Request) error {
	reading, err := s.cfg.Meter.Read(r.Context(), time.Now())
	if err != nil {
		return err
	}
	byBlock := map[string][]layer{}
	for kind, series := range reading.Series {
		byBlock[kind.Block] = append(byBlock[kind.Block], layer{Kind: kind, Series: series})
	}
	view := chartsView{Instances: reading.Instances, Slots: meter.Slots, Step: meter.Step, Span: meter.Slots * meter.Step}
	for _, block := range slices.Sorted(maps.Keys(byBlock)) {
		view.Charts = append(view.Charts, draw(block, byBlock[block]))
	}
	return chartsPage.Show(w, r, view)
}

// draw puts the commonest kinds at the bottom, with a colour each. Errors have one of their own.
func draw(block string, layers []layer) chart {
	slices.SortFunc(layers, func(a, b layer) int {
		return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(fmt.Sprint(a.Kind), fmt.Sprint(b.Kind)))
	})
	var heights [meter.Slots]int64
	for i := range layers {
		l := &layers[i]
		switch {
		case l.Outcome == "error":
			l.Colour = "error"
		case i < colours:
			l.Colour = strconv.Itoa(i)
		default:
			l.Colour = "rest"
		}
		var path strings.Builder
		for slot, count := range l.Counts {
			if count > 0 {
				fmt.Fprintf(&path, "M%d %dv%dh.8v%dz", slot, -heights[slot], -count, count)
				heights[slot] += count
			}
		}
		l.Path = path.String()
	}
	return chart{block, layers, slices.Max(heights[:])}
}
