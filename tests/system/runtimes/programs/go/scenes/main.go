// Scenes whose stacks are known. Each line of input names one, which is answered with "held" and
// played until the next line comes. "blocking" uses no CPU time.
package main

import (
	"runtime"
	"syscall"
	"time"
)

var scenes = map[string]func(){
	"plain":      plain,
	"timing":     timing,
	"growing":    growing,
	"collecting": collecting,
	"signalled":  signalled,
	"faulting":   faulting,
	"yielding":   yielding,
	"hoarding":   hoarding,
}

// What waits in the background once the scene "blocking" has begun.
var blockers = []func(){blockPlainly, blockInPanic}

var (
	sink    uint64
	garbage [64][]*int
	silent  [2]int
	arrived = make(chan bool)
)

// It has no frame, so a walk by frame pointers would skip its caller.
//
//go:noinline
func burn(x uint64) uint64 {
	for i := 0; i < 200000; i++ {
		x = x*31 + 7
	}
	return x
}

func inner(x uint64) uint64 {
	return burn(x) + 1 // line: inner
}

type worker struct{ a, b uint64 }

//go:noinline
func (w worker) work() {
	sink = inner(w.a) // line: work
}

// A call through this goes through a wrapper that the compiler makes.
var boxed interface{ work() } = &worker{}

func plain() {
	boxed.work() // line: plain
}

func timing() {
	for i := 0; i < 2000; i++ {
		sink += uint64(time.Now().Nanosecond())
	}
}

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + 1
}

func grow(done chan int) {
	done <- descend(300)
}

func growing() {
	done := make(chan int)
	for i := 0; i < 20; i++ {
		go grow(done)
		<-done
	}
}

// On one CPU, whoever allocates does nearly all of the marking. Waiting leaves it to the collector's worker.
func collecting() {
	for i := range garbage {
		garbage[i] = make([]*int, 5000)
	}
	runtime.GC()
}

func signalled() {
	process, thread := syscall.Getpid(), syscall.Gettid()
	for i := 0; i < 100; i++ {
		syscall.Tgkill(process, thread, syscall.SIGURG)
	}
}

//go:noinline
func load(from *uint64) uint64 {
	return *from
}

//go:noinline
func fault(then func()) {
	defer then()
	sink = load(nil)
}

func rescue() {
	sink = burn(sink)
	recover()
}

func faulting() {
	fault(rescue)
}

func yielding() {
	for i := 0; i < 1000; i++ {
		runtime.Gosched()
	}
}

//go:noinline
func hoard(memory []byte) {
	for at := 0; at < len(memory); at += 4096 {
		memory[at] = 1
	}
}

func hoarding() {
	memory, _ := syscall.Mmap(-1, 0, 40<<20, syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	hoard(memory)
	syscall.Munmap(memory)
	time.Sleep(50 * time.Millisecond)
}

//go:noinline
func block() {
	var none [1]byte
	arrived <- true
	for {
		syscall.Read(silent[0], none[:])
	}
}

func blockPlainly() {
	block()
}

func blockInPanic() {
	fault(block)
}

// Without the packages os and fmt, the program builds much faster.
func listen(requests chan string) {
	var next [1]byte
	for line := ""; ; {
		if n, _ := syscall.Read(0, next[:]); n == 0 {
			syscall.Exit(0)
		} else if n == 1 && next[0] == '\n' {
			requests <- line
			line = ""
		} else if n == 1 {
			line += string(next[:])
		}
	}
}

func main() {
	requests := make(chan string, 1)
	syscall.Pipe(silent[:])
	go listen(requests)
	for name := range requests {
		if name == "blocking" {
			for _, blocker := range blockers {
				go blocker()
				<-arrived
			}
		}
		syscall.Write(1, []byte("held\n"))
		for scene := scenes[name]; scene != nil && len(requests) == 0; {
			scene()
		}
	}
}
