// Works in a goroutine, which Go's runtime may move between threads.
package main

//go:noinline
func churn(value uint32) uint32 {
	for i := uint32(0); i < 100000000; i++ {
		value = value*33 + value>>3 + i
	}
	return value
}

func main() {
	result := make(chan uint32)
	go func() { result <- churn(1) }()
	println(<-result)
}
