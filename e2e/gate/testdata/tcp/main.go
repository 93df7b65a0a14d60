// Tcp is a program for sandboxes that knows nothing of proxies.
//
//	tcp dial ADDRESS [COUNT]   send a line on COUNT connections at once, and print the last reply
//	tcp serve ADDRESS          answer each connection
//	tcp sneak PORT             send to 127.0.0.1 by UDP and by TCP Fast Open, neither of which calls connect
package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"sync"
	"syscall"
)

func main() {
	switch os.Args[1] {
	case "dial":
		count := 1
		if len(os.Args) > 3 {
			count, _ = strconv.Atoi(os.Args[3])
		}
		replies := make([]string, count)
		var dialing sync.WaitGroup
		for i := range replies {
			dialing.Go(func() { replies[i] = dial(os.Args[2]) })
		}
		dialing.Wait()
		fmt.Print(replies[count-1])
	case "serve":
		listener, err := net.Listen("tcp", os.Args[2])
		check(err)
		for {
			conn, err := listener.Accept()
			check(err)
			request, _ := io.ReadAll(conn)
			fmt.Fprintf(conn, "inside got %s", request)
			conn.Close()
		}
	case "sneak":
		port, _ := strconv.Atoi(os.Args[2])
		for kind, flags := range map[int]int{syscall.SOCK_DGRAM: 0, syscall.SOCK_STREAM: syscall.MSG_FASTOPEN} {
			fd, err := syscall.Socket(syscall.AF_INET, kind, 0)
			check(err)
			_ = syscall.Sendto(fd, []byte("hello"), flags|syscall.MSG_NOSIGNAL, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port})
		}
	}
}

func dial(address string) string {
	conn, err := net.Dial("tcp", address)
	check(err)
	defer conn.Close()
	fmt.Fprint(conn, "hello")
	check(conn.(*net.TCPConn).CloseWrite())
	reply, err := io.ReadAll(conn)
	if check(err); len(reply) == 0 {
		check(io.ErrUnexpectedEOF)
	}
	return string(reply)
}

func check(err error) {
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}
