package export

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
)

// A page is metrics in Prometheus's text format. Prometheus's client library would write it too, but
// it builds its collectors in init, which every start of halter would pay for.
type page struct{ bytes.Buffer }

func (p *page) metrics(all []metricdata.Metrics) {
	for _, m := range all {
		name := underscored(m.Name)
		if m.Unit == "s" {
			name += "_seconds"
		}
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			kind := "gauge"
			if data.IsMonotonic {
				name, kind = name+"_total", "counter"
			}
			p.family(name, kind, m.Description)
			for _, point := range data.DataPoints {
				p.sample(name, float64(point.Value), point.Attributes.ToSlice()...)
			}
		case metricdata.Histogram[float64]:
			p.family(name, "histogram", m.Description)
			for _, point := range data.DataPoints {
				p.histogram(name, point)
			}
		}
	}
}

func (p *page) histogram(name string, point metricdata.HistogramDataPoint[float64]) {
	labels, below := slices.Clip(point.Attributes.ToSlice()), uint64(0)
	for i, count := range point.BucketCounts {
		bound := "+Inf"
		if i < len(point.Bounds) {
			bound = number(point.Bounds[i])
		}
		below += count
		p.sample(name+"_bucket", float64(below), append(labels, attribute.String("le", bound))...)
	}
	p.sample(name+"_sum", point.Sum, labels...)
	p.sample(name+"_count", float64(point.Count), labels...)
}

func (p *page) family(name, kind, help string) {
	fmt.Fprintf(p, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
}

func (p *page) sample(name string, value float64, labels ...attribute.KeyValue) {
	pairs := make([]string, len(labels))
	for i, label := range labels {
		pairs[i] = underscored(string(label.Key)) + `="` + escaped(label.Value.String()) + `"`
	}
	if len(pairs) > 0 {
		name += "{" + strings.Join(pairs, ",") + "}"
	}
	fmt.Fprintln(p, name, number(value))
}

func underscored(name string) string { return strings.ReplaceAll(name, ".", "_") }
func number(value float64) string    { return strconv.FormatFloat(value, 'f', -1, 64) }

func escaped(value string) string {
	for _, pair := range [][2]string{{`\`, `\\`}, {`"`, `\"`}, {"\n", `\n`}} {
		value = strings.ReplaceAll(value, pair[0], pair[1])
	}
	return strings.ToValidUTF8(value, "\uFFFD")
}
