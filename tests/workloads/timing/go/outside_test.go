package codec_test

import (
	"example/codec"
	"testing"
)

func BenchmarkParse(b *testing.B) { codec.Report(b, 70) }
