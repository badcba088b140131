// Usage: node server.cjs PLAIN_ADDRESS TLS_ADDRESS CERT KEY LOG. main.rs says what it answers.
const fs = require("node:fs");
const http2 = require("node:http2");

const [plain, secure, cert, key, log] = process.argv.slice(2);
const file = fs.openSync(log, "w");
const large = Buffer.alloc(300000, "x");

function handle(request, response) {
  let uploaded = 0;
  request.on("data", (chunk) => (uploaded += chunk.length));
  request.on("end", () => {
    const { method, url, httpVersion, headers } = request;
    const status = url === "/missing" ? 404 : 200;
    const line = { request: `${method} ${url} HTTP/${httpVersion}`, status, bytes_read: uploaded };
    fs.writeSync(file, JSON.stringify(line) + "\n");
    response.writeHead(status, { "x-echo": headers["x-echo"] ?? "" });
    response.end(url === "/large" ? large : "hello");
  });
}

const listen = (server, address) => server.listen(address.split(":")[1], "127.0.0.1");
const identity = { cert: fs.readFileSync(cert), key: fs.readFileSync(key) };
listen(http2.createServer(handle), plain);
listen(http2.createSecureServer(identity, handle), secure);
