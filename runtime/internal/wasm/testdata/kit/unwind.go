package main

import (
	"fmt"
	"iter"
	"reflect"
	"runtime"
	"sync"
)

// unwind leaves and re-enters functions in each way that Go's runtime has, from inside nested loops.
func unwind(in input) (string, error) {
	var steps []any
	for round := range 3 {
		for _, step := range []func(int) int{recovered, exited, switched, pulled, reflected, deep} {
			steps = append(steps, step(in.N+round))
		}
	}
	return fmt.Sprint(steps), nil
}

func recovered(n int) (sum int) {
	var nothing *struct{ first, second int }
	for _, fail := range []func(){
		func() { sum += nothing.second },
		func() { sum += make([]int, n)[n] },
		func() { sum /= n - n*1 },
		func() {
			for i := range counted(3) {
				defer func() { sum += i }()
			}
			panic(n)
		},
	} {
		func() {
			defer func() { sum = 3*sum + len(fmt.Sprint(recover())) }()
			fail()
		}()
	}
	return sum
}

func exited(n int) int {
	var group sync.WaitGroup
	group.Add(1)
	go func() {
		defer group.Done()
		defer func() { n *= 2 }()
		runtime.Goexit()
	}()
	group.Wait()
	return n
}

func switched(n int) (sum int) {
	numbers := make(chan int)
	go func() {
		for i := range n {
			for j := range i % 3 {
				numbers <- i + j
			}
		}
		close(numbers)
	}()
	for number := range numbers {
		if sum += number; number%64 == 0 {
			runtime.GC()
		}
	}
	return sum
}

func counted(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < n && yield(i); i++ {
		}
	}
}

func pulled(n int) (sum int) {
	next, stop := iter.Pull(counted(n))
	defer stop()
	for number, ok := next(); ok; number, ok = next() {
		sum += number
	}
	return sum
}

func reflected(n int) int {
	double := reflect.MakeFunc(reflect.TypeOf(deep), func(args []reflect.Value) []reflect.Value {
		runtime.Gosched()
		return []reflect.Value{reflect.ValueOf(2 * int(args[0].Int()))}
	})
	return int(double.Call([]reflect.Value{reflect.ValueOf(n)})[0].Int())
}

// deep has a frame that is larger than a new stack.
func deep(n int) int {
	var frame [4096]int
	if frame[n%len(frame)] = n; n%8 == 0 {
		return frame[0]
	}
	return deep(n-1) + frame[n%len(frame)]
}
