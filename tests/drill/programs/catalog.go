// The shop's catalog, which counts its views in Redis.
package main

import (
	"bufio"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"
)

// The linker sets this to "2" for a release with a slow function.
var release = "1"

var (
	index sync.Mutex
	idle  = make(chan net.Conn, 8)
)

func setting(name string) time.Duration {
	text, _ := os.ReadFile(os.Getenv("SETTINGS") + "/" + name)
	seconds, _ := strconv.ParseFloat(string(text), 64)
	return time.Duration(seconds * float64(time.Second))
}

//go:noinline
func rebuildIndex(length time.Duration) (hash uint64) {
	for end := time.Now().Add(length); time.Now().Before(end); {
		for n := uint64(0); n < 100000; n++ {
			hash = hash*31 + n
		}
	}
	return hash
}

//go:noinline
func convertCurrencies(length time.Duration) (rate float64) {
	for end := time.Now().Add(length); time.Now().Before(end); {
		for n := 0.0; n < 100000; n++ {
			rate = rate/2 + n
		}
	}
	return rate
}

func keepIndex() {
	for {
		time.Sleep(200 * time.Millisecond)
		index.Lock()
		rebuildIndex(setting("index_rebuild"))
		index.Unlock()
	}
}

func countView() (views string, err error) {
	var redis net.Conn
	select {
	case redis = <-idle:
	default:
		if redis, err = net.Dial("tcp", "127.0.0.1:6379"); err != nil {
			return "", err
		}
	}
	if _, err = redis.Write([]byte("INCR views\r\n")); err == nil {
		views, err = bufio.NewReader(redis).ReadString('\n')
	}
	if err == nil {
		select {
		case idle <- redis:
			return views, nil
		default:
		}
	}
	redis.Close()
	return views, err
}

func prices(reply http.ResponseWriter, _ *http.Request) {
	index.Lock()
	price := release
	index.Unlock()
	if release == "2" {
		convertCurrencies(setting("conversion"))
	}
	views, err := countView()
	if err != nil {
		reply.WriteHeader(http.StatusServiceUnavailable)
	}
	reply.Write([]byte(price + views))
}

func main() {
	go keepIndex()
	log.Fatal(http.ListenAndServe("127.0.0.1:8002", http.HandlerFunc(prices)))
}
