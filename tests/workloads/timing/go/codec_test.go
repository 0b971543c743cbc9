// Benchmarks that report set figures, in each of the ways that Go can print them.
package codec

import (
	"fmt"
	"os"
	"strconv"
	"testing"
)

// Report gives a time of so many nanoseconds, or four times that if SLOW names the figure.
func Report(b *testing.B, nanoseconds int) {
	if os.Getenv("SLOW") == strconv.Itoa(nanoseconds) {
		nanoseconds *= 4
	}
	b.ReportMetric(float64(nanoseconds), "ns/op")
}

func BenchmarkLoud(b *testing.B) {
	fmt.Println("setting up")
	Report(b, 10)
}

func BenchmarkDots(b *testing.B) {
	fmt.Print("step 1")
	Report(b, 20)
}

func BenchmarkLogs(b *testing.B) {
	b.Log("a note")
	b.ReportAllocs()
	b.ReportMetric(7, "items/op")
	Report(b, 30)
}

func BenchmarkSizes(b *testing.B) {
	b.Run("n=1", func(b *testing.B) { Report(b, 40) })
	b.Run("n=1", func(b *testing.B) { Report(b, 50) })
}

func BenchmarkSkips(b *testing.B) { b.Skip("no input") }

func BenchmarkUntimed(b *testing.B) { Report(b, 0) }

func BenchmarkParse(b *testing.B) { Report(b, 60) }
