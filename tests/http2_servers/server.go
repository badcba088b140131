// Usage: server PLAIN_ADDRESS TLS_ADDRESS CERT KEY LOG. main.rs says what it answers.
package main

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
)

func main() {
	file, err := os.Create(os.Args[5])
	if err != nil {
		log.Fatal(err)
	}
	lines := log.New(file, "", 0)
	large := strings.Repeat("x", 300000)
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		uploaded, _ := io.Copy(io.Discard, r.Body)
		status, body := 200, "hello"
		switch r.URL.Path {
		case "/missing":
			status = 404
		case "/large":
			body = large
		}
		request := r.Method + " " + r.RequestURI + " " + r.Proto
		line, _ := json.Marshal(map[string]any{"request": request, "status": status, "bytes_read": uploaded})
		lines.Println(string(line))
		w.Header().Set("X-Echo", r.Header.Get("X-Echo"))
		w.WriteHeader(status)
		io.WriteString(w, body)
	})
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	plain := http.Server{Addr: os.Args[1], Handler: handler, Protocols: &protocols}
	go func() { log.Fatal(plain.ListenAndServe()) }()
	log.Fatal(http.ListenAndServeTLS(os.Args[2], os.Args[3], os.Args[4], handler))
}
